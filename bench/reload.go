package main

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// grownApp gives an app of about so many lines: records, functions, tools and
// workflows that use one another, and a served tool that says which save it is.
func grownApp(lines, save int) []byte {
	const part = `
Order# = record("Order#", id = str, cents = field(int, min = 0), lines = list_of(str))
Refusal# = record("Refusal#", reason = str)

def screen#(order):
    """Refuses large orders."""
    if order.cents > 1000 + #:
        return Refusal#(reason = "too large: " + ", ".join([line.strip() for line in order.lines]))
    return order

def pay#(order):
    return http.post("http://127.0.0.1:9/pay/#", json = order, idempotent = True).json()

flow# = workflow(
    "flow#",
    input = Order#,
    flow = [tool(screen#, input = Order#, output = one_of(Order#, Refusal#)), switch({Order#: step(pay#, retry = 2), Refusal#: []})],
)
FLOWS.append(flow#)
`
	text := []byte("FLOWS = []\n")
	for i := range lines / strings.Count(part, "\n") {
		text = append(text, strings.ReplaceAll(part, "#", strconv.Itoa(i))...)
	}
	return fmt.Appendf(text, "mcp.expose(FLOWS + [workflow(\"version\", lambda _: \"save-%d.\", input = record(\"Nothing\"))])\n", save)
}

// savesToServing gives, for each save, the time until a call of the served tool has the new answer.
func (b *bench) savesToServing(lines, saves int) (times []time.Duration) {
	app := filepath.Join(b.dir(), "app.star")
	check(os.WriteFile(app, grownApp(lines, 0), 0o600))
	dev := exec.Command(b.agrun(), "dev", app, "--listen", "127.0.0.1:0", "--quiet")
	log := bufio.NewReader(must(dev.StderrPipe()))
	check(dev.Start())
	defer func() {
		check(dev.Process.Signal(os.Interrupt))
		check(dev.Wait())
	}()
	url := ""
	for url == "" {
		_, url, _ = strings.Cut(strings.TrimSpace(must(log.ReadString('\n'))), "listening on ")
	}
	go io.Copy(io.Discard, log) //nolint:errcheck // it ends with the process
	serves := func(save int) bool {
		const call = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"version","arguments":{}}}`
		resp, err := http.Post(url+"/mcp", "application/json", strings.NewReader(call))
		check(err)
		defer resp.Body.Close() //nolint:errcheck // only read
		return strings.Contains(string(must(io.ReadAll(resp.Body))), fmt.Sprintf("save-%d.", save))
	}
	for save := 1; save <= saves; save++ {
		text := grownApp(lines, save)
		times = append(times, timed(func() {
			check(os.WriteFile(app, text, 0o600))
			for began := time.Now(); !serves(save); time.Sleep(time.Millisecond) {
				if time.Since(began) > 10*time.Second {
					panic("a save was never served")
				}
			}
		}))
	}
	return times
}

func reloadSuite(b *bench) {
	header("Lines", "Save to serving, median", "Worst", "`agrun check`", "For each 1,000 lines")
	var empty time.Duration
	for _, lines := range []int{0, 2000, 5000, 10000, 20000} {
		app := filepath.Join(b.dir(), "app.star")
		check(os.WriteFile(app, grownApp(lines, 0), 0o600))
		command := b.agrun()
		checked := b.medians(func() time.Duration {
			return timed(func() { check(exec.Command(command, "check", "--strict", app).Run()) })
		})[0]
		each := "(process start)"
		if lines == 0 {
			empty = checked
		} else {
			each = millis((checked - empty) * 1000 / time.Duration(lines))
		}
		saves := b.savesToServing(lines, 4*b.rounds)
		row(strconv.Itoa(lines), millis(quantile(saves, 0.5)), millis(quantile(saves, 1)), millis(checked), each)
	}
}
