package wire

import (
	"net"
	"net/http"
	"time"
)

// A Transport carries an SDK's requests. It keeps a connection for each of many
// concurrent agents, and follows no redirect, since that could take a key elsewhere.
type Transport struct{ http http.Transport }

// NewTransport returns a Transport with no connections.
func NewTransport() *Transport {
	return &Transport{http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
		ForceAttemptHTTP2:   true,
		MaxIdleConnsPerHost: 256,
		IdleConnTimeout:     90 * time.Second,
		TLSHandshakeTimeout: 10 * time.Second,
		WriteBufferSize:     32 << 10,
	}}
}

// Do sends req.
func (t *Transport) Do(req *http.Request) (*http.Response, error) {
	// The SDKs wrap the body, which hides from net/http that it is in memory and can
	// go out in one write with the headers.
	if req.GetBody != nil {
		if body, err := req.GetBody(); err == nil {
			req.Body = body
		}
	}
	return t.http.RoundTrip(req)
}
