// Package browser drives a headless Chromium for the tests and benchmarks of the web page.
package browser

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"time"

	"github.com/chromedp/chromedp"
)

// ErrMissing means that no browser is installed.
var ErrMissing = errors.New("there is no chromium or google-chrome on the PATH")

const patience = 90 * time.Second

// A Tab is the one tab of a browser with an empty profile.
type Tab struct {
	ctx context.Context
	// Fail is told of whatever goes wrong, and must not return.
	Fail func(...any)
	// Close ends the browser.
	Close func()
}

// Open starts a browser.
func Open(fail func(...any)) (*Tab, error) {
	path, err := exec.LookPath("chromium")
	if err != nil {
		if path, err = exec.LookPath("google-chrome"); err != nil {
			return nil, ErrMissing
		}
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WindowSize(1440, 900),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, free := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, stop := chromedp.NewContext(ctx)
	t := &Tab{ctx: ctx, Fail: fail, Close: func() { stop(); free() }}
	if err := chromedp.Do(ctx); err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

func (t *Tab) do(what string, action chromedp.Action[chromedp.Void]) {
	ctx, cancel := context.WithTimeout(t.ctx, patience)
	defer cancel()
	if err := chromedp.Do(ctx, action); err != nil {
		t.Fail(what, ": ", err)
	}
}

// Go loads an address afresh, even if only its fragment is new.
func (t *Tab) Go(url string) {
	t.do("opening "+url, chromedp.Steps(chromedp.Navigate("about:blank"), chromedp.Navigate(url)))
}

// Reload loads the page again.
func (t *Tab) Reload() { t.do("reloading", chromedp.Reload()) }

// Click clicks on what a CSS selector finds, once it is there.
func (t *Tab) Click(selector string) {
	t.See(selector, "")
	t.do("clicking on "+selector, chromedp.Click(chromedp.JSPath(find(selector))))
}

// Type focuses what a CSS selector finds, once it is there, and presses keys.
func (t *Tab) Type(selector, keys string) {
	t.See(selector, "")
	t.Eval(find(selector) + ".focus()")
	t.do("typing into "+selector, chromedp.KeyEvent(keys))
}

func find(selector string) string { return "document.querySelector(" + strconv.Quote(selector) + ")" }

func (t *Tab) eval(expression string) (string, error) {
	ctx, cancel := context.WithTimeout(t.ctx, patience)
	defer cancel()
	return chromedp.Run(ctx, chromedp.Evaluate[string]("(async () => String(await ("+expression+")))()", chromedp.EvalAwaitPromise))
}

// Eval gives the value of a JavaScript expression or promise, as text.
func (t *Tab) Eval(expression string) string {
	text, err := t.eval(expression)
	if err != nil {
		t.Fail(expression, ": ", err)
	}
	return text
}

// See waits until something that a CSS selector finds holds a text.
func (t *Tab) See(selector, text string) {
	holds := fmt.Sprintf("[...document.querySelectorAll(%q)].some(e => e.textContent.includes(%q))", selector, text)
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if seen, _ := t.eval(holds); seen == "true" { // an error means that the page is being loaded
			return
		}
	}
	t.Fail(fmt.Sprintf("no %s came to hold %q; the page says:\n%s", selector, text, t.Eval("document.body.innerText")))
}
