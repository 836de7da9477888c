package mesh

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/golang-jwt/jwt/v5"
)

// Claims that can be read are never negative, and say the same once they are signed and
// read again. The signature holds for those claims alone.
func FuzzClaims(f *testing.F) {
	f.Add(`{"schema":1,"issuer":"a","audience":"b","origin":{"step":{"idempotencyKey":"k"}},"callChain":[{"application":"a","start":"s"}],` +
		`"issuedAt":"2027-01-04T09:30:00.5Z","expiresIn":"PT60S","budget":{"remaining":"0.42","currency":"USD"},"deadline":{"remaining":"PT58.2S"},"target":{"name":"execute"}}`)
	f.Add(`{"schema":1,"issuer":"b","executionId":"x","spend":{"total":"-0.0042","currency":"USD"},"outputHash":"sha256:00"}`)
	f.Add(`{"budget":{"remaining":"--1"},"spend":{"total":"--1"}}`)
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	public := []ed25519.PublicKey{ed25519.PublicKey(key[ed25519.SeedSize:])}
	f.Fuzz(func(t *testing.T, payload string) {
		encode := func(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) }
		e, r := new(envelope), new(report)
		for typ, pair := range map[string][2]jwt.Claims{envelopeType: {e, new(envelope)}, reportType: {r, new(report)}} {
			if token, err := read(payload, typ, pair[1]); err == nil && signedWith(token, public) {
				t.Fatal("a token that nobody signed was believed")
			}
			if _, err := read(encode(`{"alg":"none","typ":"`+typ+`"}`)+"."+encode(payload)+".", typ, pair[0]); err != nil {
				continue
			}
			if e.Budget != nil && e.Budget.Remaining < 0 || r.Spend.Total != nil && *r.Spend.Total < 0 {
				t.Fatal("an amount is negative")
			}
			signed, err := sign(key, typ, pair[0])
			if err != nil || len(signed) > maxToken {
				continue
			}
			token, err := read(signed, typ, pair[1])
			sent, _ := json.Marshal(pair[0])
			got, _ := json.Marshal(pair[1])
			if err != nil || !signedWith(token, public) || !bytes.Equal(sent, got) {
				t.Fatalf("sent %s, got %s, %v", sent, got, err)
			}
			parts := strings.Split(signed, ".")
			if token, err := read(parts[0]+"."+encode(string(sent)+" ")+"."+parts[2], typ, pair[1]); err == nil && signedWith(token, public) {
				t.Fatal("the signature holds for another payload")
			}
		}
	})
}

func FuzzSeconds(f *testing.F) {
	for _, seed := range []string{"PT60S", "PT58.2S", "PT.0005S", "PT99999999999999S", "PT1M", "PT-1S", "PT1e3S"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var s, again seconds
		if s.UnmarshalText([]byte(text)) != nil {
			return
		}
		written, _ := s.MarshalText()
		if err := again.UnmarshalText(written); err != nil || again != s || s < 0 {
			t.Fatalf("%v was written as %s, and read as %v, %v", time.Duration(s), written, time.Duration(again), err)
		}
	})
}

// An output has one hash, however a service on its way spaces, escapes and orders it.
func FuzzOutputHash(f *testing.F) {
	for _, seed := range []string{`{"b":[1.0,1e21,-0],"a":"<é\u2028>"}`, `{"😀":1,"\ufb33":2}`, `12345678901234567890123`, `{`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, output []byte) {
		was := string(output)
		hash := outputHash(output)
		var value any
		if string(output) != was {
			t.Fatal("hashing changed the output")
		} else if !jsontext.Value(output).IsValid() || json.Unmarshal(output, &value) != nil {
			return
		}
		if again, err := json.MarshalIndent(value, "", " "); err == nil && outputHash(again) != hash {
			t.Fatalf("%s has another hash", again)
		}
	})
}
