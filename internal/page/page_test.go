package page

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// The build stamps the script with a hash of what it was made from.
func TestEmbeddedScriptIsCurrent(t *testing.T) {
	sources, _ := filepath.Glob("src/*")
	sum := sha256.New()
	for _, name := range append(sources, "build.mjs", "package-lock.json") {
		text, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		sum.Write([]byte(strings.ReplaceAll(string(text), "\r\n", "\n")))
	}
	if !strings.Contains(script, fmt.Sprintf("%x", sum.Sum(nil))) {
		t.Error("dist is older than its sources; run `make page`")
	}
}

func TestAssetsCanStandInsideTheirElements(t *testing.T) {
	for _, text := range []string{"</script", "</style", "<!--", "\r"} {
		if strings.Contains(strings.ToLower(script+style), text) {
			t.Errorf("the script or the style holds %q", text)
		}
	}
}
