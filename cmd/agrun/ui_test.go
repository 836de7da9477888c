package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"testing"

	"github.com/agrun/agrun/internal/browser"
	"github.com/agrun/agrun/internal/expect"
	"github.com/agrun/agrun/internal/llmtest"
)

// markup would leave a trace in a page that took it for anything but text.
const markup = `</script><script>window.ran=1</script><img id=planted src=x onerror=window.ran=1>`

func openTab(t *testing.T) *browser.Tab {
	tab, err := browser.Open(t.Fatal)
	if errors.Is(err, browser.ErrMissing) && os.Getenv("CI") != "true" {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(tab.Close)
	return tab
}

// staysText waits for the markup to be shown, and checks that it was no more than that.
func staysText(t *testing.T, tab *browser.Tab, selector string) {
	t.Helper()
	tab.See(selector, markup)
	if tab.Eval(`window.ran || document.getElementById("planted")`) != "null" {
		t.Fatalf("markup in %s became a part of the page", selector)
	}
}

// address waits for a server to print a link after the given words.
func (p *process) address(words string) string {
	pattern := regexp.MustCompile(words + ` (http://\S+)\n`)
	expect.Eventually(p.t, "the server prints "+words, func() bool { return pattern.MatchString(p.stderr.String()) })
	return pattern.FindStringSubmatch(p.stderr.String())[1]
}

func (s *site) save(name, text string) {
	path := filepath.Join(s.dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		s.t.Fatal(err)
	}
}

const pageApp = `
Line = record("Line", cents = field(int, min = 1))
Order = record("Order", note = str, lines = list_of(Line))
def reserve(order):
    run.progress("asking the warehouse")
    http.post(env_url + "/reserve")
    return order
def pay(order):
    answer = pause("manager", order)
    http.post(env_url + "/pay/%s" % answer.approved)
    return "paid: " + answer.reason
env_url = env("URL")
notes = rag("notes", folder = "notes", top_k = 2)
agent("helper", model = "openai/gpt-5.4-mini", prompt = "Help.")
workflow("order", input = Order, flow = [reserve, pay])
`

func TestPageTakesARunFromItsFormToItsEnd(t *testing.T) {
	tab, s := openTab(t), newSite(t, pageApp)
	model, err := llmtest.Start(llmtest.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	s.save("notes/a.txt", "Lamps. "+markup)
	held := make(chan struct{})
	release := sync.OnceFunc(func() { close(held) })
	defer release()
	s.world.onWrite(func(string) { <-held })
	url := s.start("AGRUN_MODEL_URL="+model.URL, "dev", "--listen", "127.0.0.1:0").address("the page is at")

	tab.Go(url)
	tab.See(".empty", "No runs yet")
	tab.Click(".heading .primary")
	tab.Type("[name=note]", markup)
	tab.Click(".form fieldset .small")
	tab.Type("[name=cents]", "0\r")
	tab.See(".form .alert", "lines[0].cents")
	tab.Type("[name=cents]", "\b9007199254740993\r")

	const reserving = `.box[data-node="order/reserve"][data-status=running]`
	tab.See(reserving, "")
	tab.Reload()
	tab.See(reserving, "")
	tab.See(".panel", "asking the warehouse")
	release()
	tab.See(`.box[data-node="order/reserve"][data-status=finished]`, "")
	tab.See(".pause", "9007199254740993") // which a float would round
	staysText(t, tab, ".pause")

	// A page of another origin, in the same browser, neither reads nor answers.
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<!doctype html>") }))
	defer other.Close()
	pause, run := tab.Eval(`fetch("ui/inbox").then(r => r.json()).then(v => v.pauses[0].id)`), tab.Eval("location.href")
	tab.Go(other.URL)
	if got := tab.Eval(fmt.Sprintf(`fetch(%q).then(r => r.text(), () => "refused")`, url+"ui/runs")); got != "refused" {
		t.Errorf("another origin read %s", got)
	}
	tab.Eval(fmt.Sprintf(`fetch(%q, {method: "POST", mode: "no-cors", body: JSON.stringify({id: %q, value: {approved: false}})})`, url+"ui/answer", pause))

	tab.Go(run)
	tab.Type("[name=reason]", "fine")
	tab.Click(".pause .primary")
	tab.See(".heading .status", "finished")
	tab.See(".pair", "paid: fine")
	if got := s.world.sent("/pay/True"); len(got) != 1 || s.world.total() != 2 {
		t.Errorf("the writes were %v", s.world.order)
	}
	tab.Click(`.box[data-node="order/pay"]`)
	tab.See(".inspector .marked", "def pay(order):")
	staysText(t, tab, ".inspector")

	tab.Type(".brand", "gr")
	staysText(t, tab, ".list")

	model.Script(llmtest.Turn{Text: "Well: " + markup})
	tab.Go(url + "#/chat?name=helper")
	tab.Type(".composer textarea", "hello\r")
	staysText(t, tab, ".reply")

	tab.Go(url + "#/knowledge")
	tab.Type("main input", "lamp\r")
	tab.See("mark", "Lamps")
	staysText(t, tab, ".passages")

	s.save("app.star", pageApp+"oops(\n")
	tab.See(".alert", "The app does not load")
}

func TestPageSignsIn(t *testing.T) {
	tab := openTab(t)
	s := newSite(t, `workflow("w", lambda v: v)`)
	tab.Go(s.start("", "serve", "--ui", "--listen", "127.0.0.1:0").address("the page is at"))
	tab.See(".empty", "No runs yet")
	if got := tab.Eval("location.hash"); got != "#/" {
		t.Errorf("the key stayed in the address: %s", got)
	}

	s = newSite(t, `workflow("w", lambda v: v)
ui(caller = auth.api_keys({secret("OPS_KEY"): auth.allow("acme", operator = True)}))`)
	tab.Go(s.start("OPS_KEY=ops-key-1234", "serve", "--ui", "--listen", "127.0.0.1:0").address("the page is at"))
	tab.Type("[name=key]", "wrong\r")
	tab.See(".sign-in .alert", "")
	tab.Type("[name=key]", "ops-key-1234\r")
	tab.See(".brand", "acme")
}
