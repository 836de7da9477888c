// Package page holds the browser's side of the web page and the hub, and writes it
// as one document that loads nothing from anywhere. The data is left to packages
// ui and hub.
//
// The sources are in src. `make page` builds dist from them.
package page

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html"
	"io"
	"net/http"
)

var (
	//go:embed dist/page.js
	script string
	//go:embed dist/page.css
	style string
)

// A Mode says which views a document shows, and where they get their data.
type Mode string

// The modes.
const (
	App     Mode = "app"      // one app's runs, from its server
	Hub     Mode = "hub"      // a mesh, from a server
	HubFile Mode = "hub-file" // a mesh, from the document's own parts
)

// A Part is a piece of gzipped JSON, which the browser unpacks when a view needs it.
type Part struct {
	Name string
	Data []byte
}

// policy lets the document run its own script and style, and nothing else.
func (m Mode) policy() string {
	hash := func(text string) string {
		sum := sha256.Sum256([]byte(text))
		return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
	}
	policy := "default-src 'none'; script-src " + hash(script) + "; style-src " + hash(style) +
		"; img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
	if m != HubFile {
		policy += "; connect-src 'self'"
	}
	return policy
}

const head = `<!doctype html>
<html lang="en" data-mode="%s">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="%s">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="referrer" content="no-referrer">
<title>agrun</title>
<link rel="icon" href="data:image/svg+xml,%%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 24 24'%%3E%%3Crect width='24' height='24' rx='6' fill='%%234f46e5'/%%3E%%3Cpath d='M9 7l8 5-8 5z' fill='white'/%%3E%%3C/svg%%3E">
<style>%s</style>
<body><div id="page"></div><noscript>This page needs JavaScript.</noscript>
`

// Write writes the document, with any parts inside it.
func (m Mode) Write(w io.Writer, parts []Part) error {
	if _, err := fmt.Fprintf(w, head, m, m.policy(), style); err != nil {
		return err
	}
	for _, p := range parts {
		const element = "<script type=\"application/gzip\" id=\"part-%s\">%s</script>\n"
		if _, err := fmt.Fprintf(w, element, html.EscapeString(p.Name), base64.StdEncoding.EncodeToString(p.Data)); err != nil {
			return err
		}
	}
	_, err := fmt.Fprintf(w, "<script>%s</script>\n", script)
	return err
}

// ServeHTTP answers with the document, which no other page may frame.
func (m Mode) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", m.policy()+"; frame-ancestors 'none'")
	w.Header().Set("Cross-Origin-Opener-Policy", "same-origin")
	w.Header().Set("Cache-Control", "no-cache")
	_ = m.Write(w, nil) // the client may be gone
}

// Foreign reports whether a browser says that another origin's page made a request.
func Foreign(r *http.Request) bool {
	site := r.Header.Get("Sec-Fetch-Site")
	return site == "cross-site" || site == "same-site"
}
