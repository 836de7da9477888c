package mesh

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/golang-jwt/jwt/v5"
)

const (
	envelopeType = "agboss-mesh"
	reportType   = "agboss-mesh-report"
	maxToken     = 16384
)

// sign gives a compact JWS, which with no key is an unsigned one.
func sign(key ed25519.PrivateKey, typ string, claims jwt.Claims) (string, error) {
	var method jwt.SigningMethod = jwt.SigningMethodEdDSA
	var with any = key
	if key == nil {
		method, with = jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType
	}
	token := jwt.NewWithClaims(method, claims)
	token.Header["typ"] = typ
	return token.SignedString(with)
}

// read fills in claims, which nobody vouches for until signedWith says so.
func read(text, typ string, claims jwt.Claims) (*jwt.Token, error) {
	if len(text) > maxToken {
		return nil, fmt.Errorf("it is longer than %d characters", maxToken)
	}
	token, _, err := jwt.NewParser(jwt.WithStrictDecoding()).ParseUnverified(text, claims)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%.200s", err.Error())
	case token.Header["typ"] != typ:
		return nil, errors.New("its typ is not " + typ)
	case token.Header["crit"] != nil:
		return nil, errors.New("it has critical headers")
	}
	return token, nil
}

// signedWith accepts EdDSA alone, whatever algorithm the token names.
func signedWith(token *jwt.Token, keys []ed25519.PublicKey) bool {
	signed := token.Raw[:strings.LastIndexByte(token.Raw, '.')]
	return token.Method == jwt.SigningMethodEdDSA && slices.ContainsFunc(keys, func(key ed25519.PublicKey) bool {
		return jwt.SigningMethodEdDSA.Verify(signed, token.Signature, key) == nil
	})
}

func hashOf(data []byte) string {
	sum := sha256.Sum256(data)
	return "sha256:" + hex.EncodeToString(sum[:])
}
