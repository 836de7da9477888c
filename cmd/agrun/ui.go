package main

import (
	"crypto/rand"
	"net"
	"net/netip"

	"github.com/agrun/agrun/stdlib/ui"
)

// addPage adds the web page to what is served, if it is wanted. Only a developer on
// loopback needs no credential: a service may have a proxy in front of it.
func (o *serving) addPage() *ui.Page {
	if !o.dev && !o.ui {
		return nil
	}
	page := &ui.Page{Open: o.dev && isLoopback(o.listen) && !o.server.Proxied(), Key: rand.Text()}
	o.server.Services, o.reloaded = append(o.server.Services, page), append(o.reloaded, page.Loaded)
	return page
}

func isLoopback(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	ip, _ := netip.ParseAddr(host)
	return host == "localhost" || ip.IsLoopback()
}

func (a *app) announcePage(page *ui.Page, address string) {
	switch {
	case page == nil:
	case page.Open || ui.Declared(a.program) != nil:
		a.cli.note("the page is at http://%s/", address)
	default:
		a.cli.note("the page is at http://%s/#key=%s", address, page.Key)
	}
}
