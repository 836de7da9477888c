package llm

import (
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/llm/internal/anthropic"
	"github.com/agrun/agrun/stdlib/llm/internal/openai"
	"github.com/agrun/agrun/stdlib/llm/internal/price"
	"github.com/agrun/agrun/stdlib/llm/model"
)

// RedirectSetting names the setting that sends every provider's requests to one
// address, without keys or headers. Scenarios use it to keep off real providers.
const RedirectSetting = "AGRUN_MODEL_URL"

// A Model is a model that a script named. Its provider is looked up by name at each
// request, in the app as it is loaded then. It is safe for concurrent use.
type Model struct {
	name, provider, id string
	pos                syntax.Position
	pool               *pool
	route              atomic.Pointer[route]
}

// ModelArg reads a declaration's argument that names a model.
func ModelArg(c *dsl.Call, param string) (*Model, error) { return newModel(c, param, c.String(param)) }

// ModelsArg reads a declaration's argument that names a model or lists some.
func ModelsArg(c *dsl.Call, param string) ([]*Model, error) {
	var models []*Model
	for _, name := range c.Strings(param) {
		m, err := newModel(c, param, name)
		if err != nil {
			return nil, err
		}
		models = append(models, m)
	}
	return models, nil
}

func newModel(c *dsl.Call, param, name string) (*Model, error) {
	name = strings.TrimSpace(name)
	provider, id, _ := strings.Cut(name, "/")
	if provider == "" || id == "" {
		return nil, c.Errorf(param, "%q does not name a provider and a model\nwrite \"provider/model\", as in \"anthropic/claude-sonnet-4-6\" or \"openai/gpt-5.4\"", name)
	}
	shared, _ := c.Program().Declared(poolKind, "").(*pool)
	if shared == nil {
		shared = new(pool)
		if err := c.Declare(poolKind, "", shared); err != nil {
			return nil, err
		}
	}
	m := &Model{name: name, provider: provider, id: id, pos: c.Pos(), pool: shared}
	shared.models = append(shared.models, m)
	return m, nil
}

// String returns the model's name, with its provider's.
func (m *Model) String() string { return m.name }

func (m *Model) pricingHint() string {
	return fmt.Sprintf(`give it in dollars per million tokens: provider(%q, prices = {%q: {"input": 3, "output": 15}}, ...)`, m.provider, m.id)
}

const poolKind = "llm pool"

// A pool is what a program's models share.
type pool struct {
	models  []*Model // complete once the program has loaded
	flights flights
}

// A server is a provider's connections and rate limits. It lasts as long as the
// engine, so that a reload neither opens new connections nor starts the limits afresh.
type server struct {
	client  model.Client
	limiter *limiter
}

type serverKey struct {
	provider, api, baseURL string
	limit                  rateLimit
	silence                time.Duration
}

func serverOf(e *interp.Engine, pr *provider, baseURL string) *server {
	s, _ := interp.Shared(e, serverKey{pr.name, pr.api, baseURL, pr.limit, pr.silence}, func() (*server, error) {
		s := &server{limiter: newLimiter(pr.limit)}
		switch pr.api {
		case apiAnthropic:
			s.client = anthropic.New(anthropic.Options{BaseURL: baseURL, Silence: pr.silence})
		case apiResponses:
			s.client = openai.NewResponses(openai.Options{BaseURL: baseURL, Silence: pr.silence})
		default:
			s.client = openai.NewChat(openai.Options{BaseURL: baseURL, Silence: pr.silence})
		}
		return s, nil
	})
	return s
}

// A route is what one program, on one day, says about reaching a model.
type route struct {
	program *dsl.Program
	day     int64

	*provider
	*server
	price      *price.Price // nil if it is not known
	origin     string
	redirected bool
}

func (m *Model) resolve(e *interp.Engine) (*route, error) {
	current, now := e.Program(), time.Now()
	r := &route{program: current, day: now.Unix() / (24 * 60 * 60)}
	if known := m.route.Load(); known != nil && known.program == r.program && known.day == r.day {
		return known, nil
	}
	if r.provider = findProvider(current, m.provider); r.provider == nil {
		return nil, interp.ConfigChanged("the app no longer has the provider " + m.provider)
	}
	baseURL := r.baseURL
	for _, setting := range []string{r.urlName, RedirectSetting} {
		if address, ok := current.LookupSecret(setting); ok {
			if err := checkURL(address); err != nil {
				return nil, dsl.Errorf(model.CodeUnavailable, "%s: %v", setting, err)
			}
			baseURL, r.redirected = address, setting == RedirectSetting
		}
	}
	r.server = serverOf(e, r.provider, baseURL)
	r.price = r.provider.price(m.id, now)

	// Behind a gateway, each maker reads only its own reasoning data.
	r.origin = r.api + " " + m.provider
	if maker, _, ok := strings.Cut(m.id, "/"); ok {
		r.origin += "/" + maker
	}
	m.route.Store(r)
	return r, nil
}

// authorize puts the provider's key and headers in req.
func (r *route) authorize(engine *interp.Engine, req *model.Request) (err error) {
	if r.redirected {
		return nil
	}
	if r.key != nil {
		if req.APIKey, err = engine.Reveal(r.key); err != nil {
			return err
		}
		req.APIKey = strings.TrimSpace(req.APIKey)
	}
	if len(r.headers) > 0 {
		req.Headers = make(map[string]string, len(r.headers))
	}
	for name, value := range r.headers {
		req.Headers[name], _ = starlark.AsString(value)
		if secret, ok := value.(*dsl.Secret); ok {
			if req.Headers[name], err = engine.Reveal(secret); err != nil {
				return err
			}
		}
	}
	return nil
}
