package hub

import (
	"fmt"
	"hash/fnv"
	"net/http"
	"os"
	"strconv"
	"sync"

	"github.com/agrun/agrun/internal/page"
	"github.com/agrun/agrun/stdlib/serve"
)

// A Server serves the hub of some files to this machine, and reads them again when they have changed.
type Server struct {
	Snapshots, Records string
	// Loaded is told of each reading.
	Loaded func(*Hub)

	mu      sync.Mutex
	version string
	parts   map[string][]byte
}

// Refresh reads the files unless they are as they were, and gives a name for their state.
func (s *Server) Refresh() (version string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	snapshots, _ := filesAt(s.Snapshots, ".json") // Load reports what is wrong
	records, _ := recordFiles(s.Records)
	sum := fnv.New64()
	for _, name := range append(snapshots, records...) {
		if info, err := os.Stat(name); err == nil {
			_, _ = fmt.Fprintln(sum, name, info.Size(), info.ModTime().UnixNano()) // a hash takes any bytes
		}
	}
	if version = strconv.FormatUint(sum.Sum64(), 36); version == s.version {
		return version, nil
	}
	h, err := Load(s.Snapshots, s.Records, true)
	if err != nil {
		return "", err
	}
	s.version, s.parts = version, map[string][]byte{}
	for _, p := range h.Parts() {
		s.parts[p.Name] = p.Data
	}
	s.Loaded(h)
	return version, nil
}

// ServeHTTP implements http.Handler.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	refuse := func(status int, code, message string) {
		(&serve.Problem{Status: status, Code: code, Message: message}).Write(w)
	}
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	switch origin := r.Header.Get("Origin"); {
	case !serve.Local(r):
		refuse(http.StatusForbidden, "serve.host", "the hub answers only as localhost or a loopback address, and not through a proxy")
	case r.URL.Path == "/":
		page.Hub.ServeHTTP(w, r)
	case page.Foreign(r) || origin != "" && origin != "http://"+r.Host:
		refuse(http.StatusForbidden, "serve.origin", "only the page itself may call this")
	case r.URL.Path == "/version":
		if version, err := s.Refresh(); err != nil {
			refuse(http.StatusServiceUnavailable, "hub.unreadable", err.Error())
		} else {
			serve.JSON(w, http.StatusOK, map[string]string{"version": version})
		}
	case r.URL.Path == "/part":
		s.mu.Lock()
		data, current := s.parts[r.FormValue("name")], s.version == r.FormValue("version")
		s.mu.Unlock()
		if data == nil || !current {
			refuse(http.StatusNotFound, "hub.changed", "the files have changed")
			return
		}
		w.Header().Set("Content-Type", "application/gzip")
		_, _ = w.Write(data) // the client may be gone
	default:
		http.NotFound(w, r)
	}
}
