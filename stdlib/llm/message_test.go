package llm

import (
	"math/rand"
	"reflect"
	"testing"
	"testing/quick"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/stdlib/llm/model"
)

func TestAMessageSurvivesTheStore(t *testing.T) {
	survives := func(m model.Message, call model.Call, file model.File) bool {
		m.Calls, m.Files = append(m.Calls, call, model.Call{}), append(m.Files, file)
		stored, err := dsl.Encode(EncodeMessage(&m))
		if err != nil {
			t.Fatal(err)
		}
		v, err := dsl.Decode(stored, nil)
		return err == nil && reflect.DeepEqual(DecodeMessage(v), m)
	}
	if err := quick.Check(survives, &quick.Config{MaxCount: 30, Rand: rand.New(rand.NewSource(1))}); err != nil {
		t.Error(err)
	}
}
