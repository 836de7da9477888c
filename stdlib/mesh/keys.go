package mesh

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"strings"

	"github.com/agrun/agrun/stdlib/internal/pemtext"
)

// GenerateKey makes an Ed25519 key, and gives its halves in PEM: PKCS#8 and SPKI.
func GenerateKey() (private, public string, err error) {
	pub, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return "", "", err
	}
	secret, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return "", "", err
	}
	open, err := x509.MarshalPKIXPublicKey(pub)
	return string(pem.EncodeToMemory(&pem.Block{Type: privateBlock, Bytes: secret})), string(pem.EncodeToMemory(&pem.Block{Type: publicBlock, Bytes: open})), err
}

const privateBlock, publicBlock = "PRIVATE KEY", "PUBLIC KEY"

func parsePrivate(text string) (ed25519.PrivateKey, error) {
	for _, block := range pemtext.Blocks(text) {
		parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes) // any other block is passed over
		if key, ok := parsed.(ed25519.PrivateKey); ok {
			return key, nil
		}
	}
	return nil, errors.New("it is not an Ed25519 private key in PEM; make one with agrun keygen")
}

func parsePublic(text string) (keys []ed25519.PublicKey, _ error) {
	for _, block := range pemtext.Blocks(text) {
		if _, err := x509.ParsePKCS8PrivateKey(block.Bytes); err == nil || strings.HasSuffix(block.Type, privateBlock) {
			return nil, errors.New("this is a private key, which only its owner should hold; give the public one")
		}
		parsed, _ := x509.ParsePKIXPublicKey(block.Bytes) // any other block is passed over
		if key, ok := parsed.(ed25519.PublicKey); ok {
			keys = append(keys, key)
		}
	}
	if keys == nil {
		return nil, errors.New("it is not an Ed25519 public key in PEM; give the text of the .pub file that agrun keygen wrote")
	}
	return keys, nil
}
