package scenario

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestScenariosAsPeopleSaveThem(t *testing.T) {
	const want = "exists é\n-- é --\nkept \n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(want, "\n", "\r\n"))
	for _, saved := range []string{utf16, "\ufeff" + want, strings.ReplaceAll(want, "\n", "\r"), strings.Replace(want, "--\n", "-- \t\n", 1)} {
		file := filepath.Join(t.TempDir(), "a.txtar")
		if err := os.WriteFile(file, []byte(saved), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := readScenario(file); err != nil || string(got) != want {
			t.Errorf("%q: got %q, %v", saved, got, err)
		}
	}
}
