package pemtext

import (
	"encoding/pem"
	"strings"
	"testing"
)

func TestAsPeoplePasteIt(t *testing.T) {
	content := strings.Repeat("a key ", 20)
	for _, kind := range []string{"PUBLIC KEY", "CERTIFICATE"} {
		clean := string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: []byte(content)}))
		forms := []string{"\ufeff" + clean, strings.TrimSpace(clean), `"` + clean + `"`, "subject=CN = shop\n" + clean, strings.Split(clean, "-----")[2], strings.ReplaceAll(clean, " ", "\u00a0")}
		for _, end := range []string{"\n", "\r\n", "\r", `\n`, `\r\n`, " ", "", "\n    ", "\n\t", " \n", "\n\n"} {
			forms = append(forms, strings.ReplaceAll(clean, "\n", end))
		}
		for _, text := range forms {
			if got := Blocks(text); len(got) != 1 || string(got[0].Bytes) != content {
				t.Errorf("%q: got %v", text, got)
			}
		}
	}
}
