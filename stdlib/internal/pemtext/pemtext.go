// Package pemtext reads PEM as people paste it. What a block holds is left to the caller.
package pemtext

import (
	"encoding/base64"
	"encoding/pem"
	"strings"
)

// Blocks reads PEM from a file, an indented string, or a variable that holds \n or a
// space for each line's end. Base64 alone, as some consoles show a key, is one block
// with no type.
func Blocks(text string) (all []*pem.Block) {
	text = strings.NewReplacer(`\n`, "\n", `\r`, "\n", "\r", "\n", "\u00a0", " ", "\ufeff", "").Replace(text)
	if !strings.Contains(text, "-----BEGIN") {
		if der, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(text), "")); err == nil {
			all = append(all, &pem.Block{Bytes: der})
		}
		return all
	}
	text = strings.NewReplacer("-----BEGIN", "\n-----BEGIN", "-----END", "\n-----END", "KEY-----", "KEY-----\n", "CERTIFICATE-----", "CERTIFICATE-----\n").Replace(text)
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		all = append(all, block)
	}
	return all
}
