package trigger

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"path"
	"strings"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/auth"
	"github.com/agrun/agrun/stdlib/serve"
)

// plain is the characters that need no escape in a path or a shell.
const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

func webhookBuiltin() *dsl.Builtin {
	return &dsl.Builtin{
		Name: "webhook", Kind: dsl.Declaration, Fn: declareWebhook,
		Doc:     "Starts a run for each POST to a path, and answers 202 with its id once it is stored. A delivery that is sent again starts nothing.",
		Example: `webhook(review, "/hooks/github", caller = auth.signature(secret("HOOK_SECRET"), "github"))`,
		Params: []dsl.Param{
			workflowParam(),
			{Name: "path", Type: dsl.Str, Optional: true, Doc: "The default is `/hooks/` and the workflow's name."},
			{Name: "caller", Optional: true, Doc: "Who may deliver. A function gets the request's `.body` too. With none, only this machine may."},
			{Name: "id", Optional: true, Doc: "The header that holds the delivery's id, or a function of the request that gives it. A header that `auth.signature` does not cover is refused. The default is the id that the signature covers, or else the signed body; with no signature it is `Idempotency-Key` where it is sent."},
			{Name: "input", Optional: true, Doc: "A function of the request (`.headers`, `.body`, `.json()`) that gives the input, or None to ignore the delivery. The default is the body."},
		},
	}
}

// A hook is one declared webhook.
type hook struct {
	path, owner string
	component   *dsl.Component
	caller      auth.Caller
	idHeader    string
	id, input   starlark.Callable
}

func declareWebhook(c *dsl.Call) (starlark.Value, error) {
	component, err := workflowArg(c)
	if err != nil {
		return nil, err
	}
	h := &hook{component: component, path: cmp.Or(c.String("path"), "/hooks/"+component.Name), owner: fmt.Sprintf("webhook (%s)", c.Pos())}
	if strings.Trim(h.path, plain+"/~") != "" || h.path[0] != '/' || h.path == "/" || path.Clean(h.path) != h.path {
		return nil, c.Errorf("path", "want a path such as \"/hooks/orders\", with no slash at its end, got %q", h.path)
	}
	if h.caller, err = auth.Arg(c, "caller"); err != nil {
		return nil, err
	}
	if h.input, err = c.UnaryFunc("input"); err != nil {
		return nil, err
	}
	if header, named := c.Value("id").(starlark.String); named {
		if h.idHeader = string(header); header == "" || strings.Trim(h.idHeader, plain) != "" {
			return nil, c.Errorf("id", "want a header's name, such as \"X-Delivery-Id\", or a function of the request")
		}
		for _, caller := range auth.Members(h.caller) {
			if signed, ok := caller.(*signature); ok && !strings.EqualFold(h.idHeader, signed.idHeader) {
				return nil, c.Errorf("id", "%s does not sign %s, so a captured delivery could be sent again under another id\nleave id out, and it is taken from what is signed", signed.scheme, h.idHeader)
			}
		}
	} else if h.id, err = c.UnaryFunc("id"); err != nil {
		return nil, err
	}
	return starlark.None, serve.Declare(c, "webhook "+h.path, h)
}

// Routes implements [serve.Service].
func (h *hook) Routes(s *serve.Server, _ *dsl.Program) []serve.Route {
	for _, caller := range auth.Members(h.caller) {
		if signed, ok := caller.(*signature); ok {
			if _, err := signed.key(s.Engine()); err != nil {
				s.Engine().Log().Warn("deliveries will be refused", "path", h.path, "error", err)
			}
		}
	}
	return []serve.Route{{Pattern: "POST " + h.path, Callers: []auth.Caller{h.caller}, Owner: h.owner, Handler: func(w http.ResponseWriter, r *http.Request) {
		if p := h.deliver(s, w, r); p != nil {
			p.Write(w)
		}
	}}}
}

func (h *hook) deliver(s *serve.Server, w http.ResponseWriter, r *http.Request) *serve.Problem {
	body, p := s.Body(w, r)
	if p != nil {
		return p
	}
	sender, p := s.Admit(w, r, h.caller, auth.Request{Route: "webhook", Body: body})
	if p != nil {
		return p
	}
	e, d := s.Engine(), &delivery{header: r.Header, body: body}
	req := interp.Request{Start: h.component.Name}
	sender.Stamp(&req)
	var err error
	if h.input == nil {
		req.Input, err = d.input(h.component.Input)
	} else if req.Input, err = d.apply(e, h.input); req.Input == starlark.None {
		serve.JSON(w, http.StatusOK, map[string]bool{"ignored": true})
		return nil
	}
	if err != nil {
		return badDelivery("input.invalid", err)
	}
	id, err := h.idOf(r.Context(), e, d, req.Input)
	if err != nil {
		return badDelivery("webhook.id", err)
	}
	if id != "" {
		sum := sha256.Sum256(fmt.Appendf(nil, "%q", []string{h.path, req.Tenant, req.Owner, id}))
		req.ID = fmt.Sprintf("hook-%x", sum[:12])
		serve.Note(w, "delivery", id[:min(len(id), 100)])
	}
	// A conflict is a repeat too: some senders count their attempts in the body.
	if id, err = e.Start(r.Context(), req); errors.Is(err, interp.ErrInvalid) {
		return badDelivery("input.invalid", err)
	} else if errors.Is(err, interp.ErrConflict) {
		e.Log().Warn("a delivery that was seen before starts nothing, though it has another input or its run was pruned", "path", h.path, "run", req.ID)
	} else if err != nil {
		e.Log().Error("a delivery could not be stored", "path", h.path, "error", err)
		return &serve.Problem{Status: http.StatusServiceUnavailable, Code: "webhook.unavailable", Message: "the delivery was not stored; send it again", RetryAfter: retryWait}
	}
	serve.Note(w, "run", id)
	serve.JSON(w, http.StatusAccepted, map[string]string{"id": id})
	return nil
}

func badDelivery(code string, err error) *serve.Problem {
	if coded, ok := errors.AsType[*dsl.Error](err); ok {
		code, err = coded.Code, coded
	}
	return &serve.Problem{Status: http.StatusBadRequest, Code: code, Message: err.Error()}
}

// idOf gives a delivery's id. It is empty only where the app has not said how to find one.
func (h *hook) idOf(ctx context.Context, e *interp.Engine, d *delivery, input any) (string, error) {
	switch {
	case h.id != nil:
		v, err := d.apply(e, h.id)
		if err != nil {
			return "", err
		}
		if text, ok := v.(starlark.String); ok && text != "" {
			return string(text), nil
		}
		if number, ok := v.(starlark.Int); ok {
			return number.String(), nil
		}
		return "", fmt.Errorf("the delivery has no id: %s gave %.100s", h.id.Name(), v)
	case h.idHeader != "" && d.header.Get(h.idHeader) == "":
		return "", fmt.Errorf("the delivery has no id: send it in %s", h.idHeader)
	case h.idHeader != "":
		return d.header.Get(h.idHeader), nil
	}
	// Anyone can add another scheme's headers, so among several only one that holds gives the id.
	callers := auth.Members(h.caller)
	for _, caller := range callers {
		if signed, ok := caller.(*signature); ok && (len(callers) == 1 || signed.holds(ctx, e, d)) {
			return signed.deliveryID(d) + h.kindOf(e, d, signed.kindHeader, input), nil
		}
	}
	return d.header.Get("Idempotency-Key"), nil
}

// kindOf gives the kind of event that a header names, if the input depends on it. Events of
// two kinds may have one body, but where the run cannot tell them apart, the second is a repeat.
func (h *hook) kindOf(e *interp.Engine, d *delivery, header string, input any) string {
	kind := d.header.Get(header)
	if h.input == nil || kind == "" {
		return ""
	}
	blank := &delivery{header: d.header.Clone(), body: d.body, silent: true}
	blank.header.Set(header, "")
	if other, err := blank.apply(e, h.input); err == nil {
		if same, _ := starlark.Equal(other, input.(starlark.Value)); same {
			return ""
		}
	}
	return " " + kind
}
