package postgres

import (
	"fmt"
	"strings"
	"testing"
)

func TestURLsThatLibpqTakes(t *testing.T) {
	for _, c := range []struct{ url, shown, host string }{
		{"postgres://u:hunter%402@a/db", "postgres://u@a/db", "a"},
		{"postgres://u:hunter2@a:1,b:2/db", "postgres://u@a:1,b:2/db", "a"},
		{"postgres://u:hunter2@a:1,b/db", "postgres://u@a:1,b/db", "a"},
		{"postgres://u:hunter2@[::1]:1,[::2]:2/db", "postgres://u@[::1]:1,[::2]:2/db", "::1"},
		{"postgres://u:hunter2@%2Frun%2Fpg/db", "postgres://u@%2Frun%2Fpg/db", "/run/pg"},
		{"postgres:///db?host=a&user=u@b&password=hunter@2", "postgres:///db?host=a&user=u%40b", "a"},
		{"postgres://a/db?password=hunter2&options=-c%20jit%3Doff", "postgres://a/db?options=-c%20jit%3Doff", "a"},
	} {
		if config, err := parse(c.url); err != nil {
			t.Errorf("%s: %v", c.url, err)
		} else if host, shown := config.ConnConfig.Host, Redact(c.url); host != c.host || shown != c.shown {
			t.Errorf("%s has the host %s, and is shown as %s", c.url, host, shown)
		}
	}
}

// Part of such a password would be taken for a host or a parameter, and be printed as one.
func TestAPasswordThatSpillsIsRefused(t *testing.T) {
	for _, password := range []string{"x@hunter2", "x@hunter2/y", "x@hunter2?y", "x@hunter2#y", "x@hunter2/y?z=1", "/x?hunter2", "1/x?y=hunter2"} {
		url := "postgres://u:" + password + "@a/db"
		_, err := parse(url)
		if text := fmt.Sprint(err, Redact(url)); !strings.Contains(text, "cannot be read") || strings.Contains(text, "hunter2") {
			t.Errorf("%s: got %q", url, text)
		}
	}
	if shown := Redact("postgres://u:hunter2/db"); strings.Contains(shown, "hunter2") {
		t.Errorf("with the host left out, got %s", shown)
	}
}
