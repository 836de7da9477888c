package helpers

import (
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/agrun/agrun/dsl"
)

// What is read from YAML, and has a JSON form, is written so that it reads the same.
func FuzzYAML(f *testing.F) {
	for _, seed := range []string{"a: &a {x: 010, y: [no, ~, 1.5, 0x1F]}\nb: {<<: *a, z: !!binary aGk=}", "- |\n  one\n   two\n- '12:30'\n- 2027-01-04", "&a [*a]", "? [1]\n: 2\n---\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		v, err := parseYAML(text)
		if err != nil {
			return
		}
		want, err := dsl.Any.ToJSON(v)
		if err != nil {
			return
		}
		plain, err := dsl.Any.FromJSON(want)
		if err != nil { // the keys 1 and "1" are one in JSON
			return
		}
		written, err := yaml.Marshal(yamlNode(plain))
		if err != nil {
			t.Fatal(err)
		}
		if again, err := parseYAML(string(written)); err != nil || again.String() != plain.String() {
			t.Fatalf("%v was written as %q, and read as %v, %v", plain, written, again, err)
		}
	})
}
