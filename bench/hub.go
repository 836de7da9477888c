package main

import (
	"bufio"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"
)

// writeRecords writes the records of orders that each pass through four services. A
// record has ten steps, among them a model's decision and, but for the last, a call.
func writeRecords(path string, count int) {
	file := must(os.Create(path))
	w, random := bufio.NewWriter(file), rand.New(rand.NewPCG(1, 2))
	apps := []string{"gateway", "billing", "catalogue", "ledger"}
	id := func(kind string, n int) string { return fmt.Sprintf("%.12x", sha256.Sum256(fmt.Append(nil, kind, n))) }
	for n := range count {
		hop, at := n%len(apps), time.Unix(1767225600+int64(n), 0).UTC()
		span := func() string {
			began := at.Add(time.Duration(random.IntN(1e6)) * time.Microsecond)
			ended := began.Add(time.Duration(random.IntN(1e6)) * time.Microsecond)
			return fmt.Sprintf(`"status":"finished","started":%q,"ended":%q`, began.Format(time.RFC3339Nano), ended.Format(time.RFC3339Nano))
		}
		spend := fmt.Sprintf(`"spend":{"total_usd":0.00%d,"by":{"model:openai/gpt-5.4-mini":0.00%[1]d}}`, 1000+random.IntN(9000))
		step := func(name, kind, more string) string {
			return fmt.Sprintf(`{"name":%q,"kind":%q,"node":"order/%[1]s",%[3]s%s}`, name, kind, span(), more)
		}
		around := func(steps ...string) string { return `,"steps":[` + strings.Join(steps, ",") + "]" }
		input, call, origin := random.IntN(5000), "", ""
		if hop+1 < len(apps) {
			call = fmt.Sprintf(`,"call":{"protocol":"a2a","application":%q,"start":"order","key":%q}`, apps[hop+1], id("key", n+1))
		}
		if hop > 0 {
			origin = fmt.Sprintf(`,"origin":{"application":%q,"step":{"idempotencyKey":%q}}`, apps[hop-1], id("key", n))
		}
		model := fmt.Sprintf(`,%s,"model":{"component":"sort","input_hash":%q,"decision":"variant:v%d",%[1]s}`, spend, id("input", input), input%3)
		steps := around(step("order", "workflow", ","+spend+around(
			step("check", "function", ""),
			step("sort", "agent", model+around(step("openai/gpt-5.4-mini", "model", `,"effect":true,`+spend))),
			step("look_up", "function", around(step("GET https://shop.example/orders", "http.get", `,"effect":true`))),
			step("next", "a2a", around(step("order", "a2a.call", `,"effect":true`+call))),
			step("book", "function", ""), step("report", "function", ""),
		)))
		must(fmt.Fprintf(w, `{"schema":1,"application":%q,"id":%q,"start":"order",%s,%s%s%s}`+"\n", apps[hop], id("run", n), span(), spend, origin, steps))
	}
	check(w.Flush())
	check(file.Close())
}

// hubSuite times `agrun hub show`, and its file in Chromium.
func hubSuite(b *bench) {
	dir, binary := b.dir(), b.agrun()
	records, html := filepath.Join(dir, "records.jsonl"), filepath.Join(dir, "hub.html")
	writeRecords(records, 100_000)
	var peak int64
	var cpu time.Duration
	took := b.medians(func() time.Duration {
		cmd := exec.Command(binary, "hub", "show", b.dir(), records, "--html", html)
		took := timed(func() { check(cmd.Run()) })
		peak, cpu = max(peak, cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss), cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime()
		return took
	})[0]
	if runtime.GOOS != "darwin" { // which counts bytes
		peak *= 1024
	}
	tab, url := openTab(), "file://"+html
	defer tab.Close()
	header("The hub, over 100,000 records of ten steps ("+megabytes(must(os.Stat(records)).Size())+")", "Result")
	row("`hub show --html`", millis(took))
	row("its processor time", millis(cpu))
	row("its peak memory", megabytes(peak))
	row("its file", megabytes(must(os.Stat(html)).Size()))
	t := b.medians(opening(tab, url, ".lead", "100,000 runs in 25,000 traces"), func() time.Duration {
		return inPage(tab, `location.hash = "#/traces"`, ".lead", "25,000 requests")
	}, func() time.Duration {
		return inPage(tab, `document.querySelector(".cover").click()`, ".row", "ledger")
	})
	row("opening the file", millis(t[0]))
	row("then the list of traces", millis(t[1]))
	row("then one trace", millis(t[2]))
}
