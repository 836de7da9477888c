package serve_test

import (
	"bufio"
	"net/http"
	"strings"
	"testing"

	"github.com/agrun/agrun/internal/expect"
	"github.com/agrun/agrun/stdlib/serve"
)

func TestLocal(t *testing.T) {
	for head, want := range map[string]bool{
		"GET / HTTP/1.1\r\nHost: 127.0.0.1:8080\r\nConnection: close":       true,
		"GET / HTTP/1.1\r\nHost: LOCALHOST":                                 true,
		"GET / HTTP/1.0\r\nHost: 127.0.0.1:8080\r\nConnection: close":       false, // nginx's plain proxy_pass
		"GET / HTTP/1.1\r\nHost: 127.0.0.1:8080\r\nx-forwarded-server: www": false,
		"GET / HTTP/1.1\r\nHost: desk.example":                              false,
	} {
		r, err := http.ReadRequest(bufio.NewReader(strings.NewReader(head + "\r\n\r\n")))
		expect.OK(t, err)
		if serve.Local(r) != want {
			t.Errorf("%q: want %v", head, want)
		}
	}
}
