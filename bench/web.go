package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/agrun/agrun/bench/peer"
	"github.com/agrun/agrun/internal/browser"
	"github.com/agrun/agrun/interp"
)

const webSource = `
workflow("small", lambda v: v)
workflow("large", [lambda _: list(range(10000)), each(lambda n: n * 2), lambda v: len(v)])
`

func openTab() *browser.Tab { return must(browser.Open(log.Panic)) }

// inPage does something in the page, and gives the time until a selector finds a text and that is painted.
// With nothing to do, the time is from the start of the page's loading, and is an upper bound.
func inPage(tab *browser.Tab, action, selector, text string) time.Duration {
	began := "0"
	if action != "" {
		began = "performance.now()"
	}
	ms := tab.Eval(fmt.Sprintf(`new Promise(done => {
		const began = %s; %s;
		const look = () => [...document.querySelectorAll(%q)].some(e => e.textContent.includes(%q))
			? setTimeout(() => done(performance.now() - began)) : requestAnimationFrame(look);
		requestAnimationFrame(look);
	})`, began, action, selector, text))
	return time.Duration(must(strconv.ParseFloat(ms, 64)) * float64(time.Millisecond))
}

// opening times the loading of an address.
func opening(tab *browser.Tab, url, selector, text string) func() time.Duration {
	return func() time.Duration {
		tab.Go(url)
		return inPage(tab, "", selector, text)
	}
}

// webSuite times the page of `agrun dev` in Chromium.
func webSuite(b *bench) {
	const runs = 100_000
	ctx, dir, state := context.Background(), b.dir(), b.dir()
	engine, stop := openEngine(openBolt(state), webSource)
	var n atomic.Int64
	check(peer.Spread(runs, func() error {
		_, err := engine.Run(ctx, interp.Request{Start: "small", Input: map[string]string{"order": fmt.Sprintf("A%06d", n.Add(1))}})
		return err
	}))
	check(must(engine.Run(ctx, interp.Request{Start: "large", ID: "large"})).Err())
	stop()

	check(os.WriteFile(filepath.Join(dir, "app.star"), []byte(webSource), 0o600))
	server := exec.Command(b.agrun(), "dev", dir, "--state", state, "--listen", "127.0.0.1:0", "--quiet")
	lines := bufio.NewScanner(must(server.StderrPipe()))
	check(server.Start())
	defer func() { check(server.Process.Signal(os.Interrupt)); _ = server.Wait() }()
	url, found := "", false
	for !found && lines.Scan() {
		url, found = strings.CutPrefix(lines.Text(), "the page is at ")
	}
	go func() {
		for lines.Scan() {
			log.Print(lines.Text())
		}
	}()
	tab := openTab()
	defer tab.Close()

	header("The page, over 100,000 runs", "Time")
	measure := func(what string, side func() time.Duration) { row(what, millis(b.medians(side)[0])) }
	after := func(start, ready, action, selector, text string) func() time.Duration {
		return func() time.Duration {
			tab.Go(url + start)
			tab.See(ready, "")
			return inPage(tab, action, selector, text)
		}
	}
	measure("the list, from the server", func() time.Duration {
		return timed(func() {
			reply, err := http.Get(url + "ui/runs")
			check(err)
			want(reply.StatusCode, http.StatusOK)
			must(io.Copy(io.Discard, reply.Body))
			check(reply.Body.Close())
		})
	})
	measure("the list, from loading the page to its rows on screen", opening(tab, url, ".list", "large"))
	measure("the list, from another view", after("#/inbox", ".empty", `location.hash = "#/runs"`, ".list", "large"))
	measure("the list of failed runs, of which there are none", after("#/inbox", ".empty", `location.hash = "#/runs?status=failed"`, ".empty", "No run matches"))
	measure("a search of inputs that finds the oldest run", after("#/inbox", ".empty", `location.hash = "#/runs?q=A000001"`, ".list", "A000001"))
	const large = "#/run?id=large"
	measure("opening a run of 10,000 steps", opening(tab, url+large, ".row", "each"))
	measure("scrolling to its end", after(large, ".row", `document.querySelector(".timeline").scrollTop = 1e9`, ".row", "9999"))
	measure("showing one of its steps", after(large, ".row", `document.querySelectorAll(".row")[9].click()`, ".inspector", "Output"))
}
