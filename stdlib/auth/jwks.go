package auth

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/sync/singleflight"

	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/internal/outbound"
)

const (
	keysFresh = 10 * time.Minute // so a withdrawn key stops working
	keysStale = 24 * time.Hour   // how long they serve while the issuer is down
	keysRetry = 10 * time.Second // so unknown key ids cannot flood the issuer
	maxKeySet = 1 << 20
)

func safeAddress(address string) bool {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" {
		return false
	}
	ip, _ := netip.ParseAddr(u.Hostname())
	return u.Scheme == "https" || u.Scheme == "http" && (ip.IsLoopback() || u.Hostname() == "localhost")
}

// A keySet is an issuer's public keys, kept across reloads.
type keySet struct {
	engine  *interp.Engine
	address string
	flight  singleflight.Group

	mu             sync.Mutex
	keys           []jose.JSONWebKey
	err            error
	tried, fetched time.Time
}

type keySetKey string

func keySetAt(e *interp.Engine, address string) *keySet {
	s, _ := interp.Shared(e, keySetKey(address), func() (*keySet, error) { return &keySet{engine: e, address: address}, nil })
	return s
}

// find gives the keys that could have signed a token, and fetches them if they are old or lack it.
func (s *keySet) find(ctx context.Context, id, algorithm string) (jwt.VerificationKeySet, error) {
	found, due, err := s.known(id, algorithm)
	if due {
		select {
		case <-s.flight.DoChan("", s.refresh):
		case <-ctx.Done():
			return found, ctx.Err()
		}
		found, _, err = s.known(id, algorithm)
	}
	return found, err
}

func (s *keySet) known(id, algorithm string) (found jwt.VerificationKeySet, due bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.engine.Now()
	for _, k := range s.keys {
		if (id == "" || k.KeyID == id) && (k.Algorithm == "" || k.Algorithm == algorithm) && now.Sub(s.fetched) < keysStale {
			found.Keys = append(found.Keys, k.Key)
		}
	}
	if len(found.Keys) == 0 {
		err = s.err
	}
	return found, (len(found.Keys) == 0 || now.Sub(s.fetched) > keysFresh) && now.Sub(s.tried) > keysRetry, err
}

func (s *keySet) refresh() (any, error) {
	keys, err := s.fetch()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tried, s.err = s.engine.Now(), nil; err != nil {
		s.err = fmt.Errorf("cannot read the issuer's keys at %s: %w", s.address, err)
	} else {
		s.keys, s.fetched = keys, s.tried
	}
	return nil, nil
}

func (s *keySet) fetch() (keys []jose.JSONWebKey, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, s.address, nil)
	if err != nil {
		return nil, err
	}
	resp, _, err := outbound.Do(s.engine, req, outbound.Options{})
	if err != nil {
		return nil, errors.New(outbound.Reason(ctx, err))
	}
	defer resp.Body.Close() //nolint:errcheck // only read
	if !safeAddress(resp.Request.URL.String()) {
		return nil, errors.New("it was redirected to an address that is not https://")
	}
	if resp.StatusCode != http.StatusOK {
		return nil, errors.New(resp.Status)
	}
	var set struct{ Keys []json.RawMessage }
	if err := json.NewDecoder(io.LimitReader(resp.Body, maxKeySet)).Decode(&set); err != nil {
		return nil, err
	}
	for _, raw := range set.Keys { // one of an unknown kind must not lose the rest
		var k jose.JSONWebKey
		if k.UnmarshalJSON(raw) == nil && k.IsPublic() && k.Use != "enc" {
			keys = append(keys, k)
		}
	}
	return keys, nil
}
