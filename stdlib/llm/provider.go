package llm

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"
	"time"

	"go.starlark.net/starlark"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/stdlib/llm/internal/price"
)

const (
	providerKind = "provider"

	apiChat      = "openai"
	apiResponses = "openai-responses"
	apiAnthropic = "anthropic"

	defaultRetries = 3
)

// A provider is a server of models, built in or declared.
type provider struct {
	name    string
	api     string
	baseURL string
	urlName string // the setting that replaces baseURL, if that was not declared
	key     *dsl.Secret
	headers map[string]starlark.Value // strings and secrets
	prices  map[string]*price.Price   // by model, or "*"
	vendor  string                    // whose list prices apply, if anyone's
	limit   rateLimit
	silence time.Duration
	retries int
}

func builtinProviders() []provider {
	builtin := func(name, api, baseURL string) provider {
		prefix := strings.ToUpper(name)
		return provider{
			name: name, vendor: name, api: api, baseURL: baseURL, retries: defaultRetries,
			urlName: prefix + "_BASE_URL", key: dsl.NewSecret(prefix + "_API_KEY"),
		}
	}
	ollama := builtin("ollama", apiChat, "http://127.0.0.1:11434/v1")
	ollama.key = nil
	return []provider{
		builtin("openai", apiChat, "https://api.openai.com/v1"),
		builtin("anthropic", apiAnthropic, "https://api.anthropic.com"),
		builtin("openrouter", apiChat, "https://openrouter.ai/api/v1"),
		builtin("gemini", apiChat, "https://generativelanguage.googleapis.com/v1beta/openai"),
		ollama,
	}
}

func builtinProvider(name string) *provider {
	for _, p := range builtinProviders() {
		if p.name == name {
			return &p
		}
	}
	return nil
}

func findProvider(p *dsl.Program, name string) *provider {
	if declared, ok := p.Declared(providerKind, name).(*provider); ok {
		return declared
	}
	return builtinProvider(name)
}

// price returns what a model costs, or nil if that is not known.
func (p *provider) price(id string, day time.Time) *price.Price {
	if declared := cmp.Or(p.prices[id], p.prices[p.name+"/"+id], p.prices["*"]); declared != nil {
		return declared
	}
	if p.vendor == "ollama" && !strings.HasSuffix(id, "cloud") {
		return &price.Price{} // it runs on the user's own machine
	}
	listed, _ := price.Listed(p.vendor+"/"+id, day)
	return listed
}

func providerBuiltin() *dsl.Builtin {
	dollars := dsl.Optional(dsl.Dollars)
	rates := dsl.NewRecordType("Prices",
		dsl.Field{Name: "input", Type: dsl.Dollars}, dsl.Field{Name: "output", Type: dsl.Dollars},
		dsl.Field{Name: "cached_input", Type: dollars}, dsl.Field{Name: "cache_write", Type: dollars})
	count := func(name string) dsl.Field {
		return dsl.Field{Name: name, Type: dsl.Optional(dsl.Int), Min: starlark.MakeInt(1), Max: starlark.MakeInt(1<<31 - 1)}
	}
	limits := dsl.NewRecordType("RateLimit", count("requests"), count("tokens"), count("concurrency"))

	return &dsl.Builtin{
		Name: "provider", Kind: dsl.Declaration,
		Doc: `A server of models, which are then named "provider/model". openai, anthropic, openrouter, gemini and ollama ` +
			"are built in; declaring one of those changes only what is given.",
		Example: `provider("local", base_url = "http://127.0.0.1:8000/v1", prices = {"*": {"input": 0, "output": 0}})`,
		Params: []dsl.Param{
			{Name: "name", Type: dsl.Str, Doc: "The part of a model's name before the first slash."},
			{Name: "api", Type: dsl.Enum(apiChat, apiResponses, apiAnthropic), Optional: true, Doc: `The API that it speaks. The default is "openai", the Chat Completions API.`},
			{Name: "base_url", Type: dsl.Str, Optional: true, Doc: "Its address, up to and including /v1."},
			{Name: "api_key", Type: dsl.SecretType, Optional: true, Doc: "Its key, sent as a bearer token."},
			{Name: "headers", Type: dsl.DictOf(dsl.Text), Optional: true, Doc: "More headers for each request."},
			{Name: "prices", Type: dsl.DictOf(rates), Optional: true, Doc: `Dollars per million tokens, by model or "*": input, output, and optionally cached_input and cache_write.`},
			{Name: "rate_limit", Optional: true, Doc: "Requests a minute from one process, or a dict of requests and tokens a minute and concurrency."},
			{Name: "timeout", Type: dsl.Duration, Default: starlark.String("5m"), Doc: "How long the server may send nothing."},
			{Name: "retries", Type: dsl.Int, Default: starlark.MakeInt(defaultRetries), Doc: "How often a request that may yet succeed is sent again."},
		},
		Fn: func(c *dsl.Call) (starlark.Value, error) {
			p, err := readAddress(c)
			if err != nil {
				return nil, err
			}
			if p.retries, err = c.AtLeast("retries", 0); err != nil {
				return nil, err
			}
			if p.limit, err = readRateLimit(c, limits); err != nil {
				return nil, err
			}
			p.silence, p.headers, p.prices = c.Duration("timeout"), entries(c.Value("headers")), map[string]*price.Price{}
			for id, r := range entries(c.Value("prices")) {
				p.prices[id] = readPrice(r.(*dsl.Record), p.api)
			}
			return starlark.None, c.Declare(providerKind, p.name, p)
		},
	}
}

// readAddress reads which server a declaration means, and how to reach it.
func readAddress(c *dsl.Call) (*provider, error) {
	name := c.String("name")
	if name == "" || strings.ContainsAny(name, "/ ") {
		return nil, c.Errorf("name", "a provider's name is one word without a slash, not %q", name)
	}
	p := builtinProvider(name)
	if p == nil && !c.Has("base_url") { // the maker's own server, under another name
		vendor, _, _ := strings.Cut(c.String("api"), "-")
		if p = builtinProvider(vendor); p == nil {
			return nil, fmt.Errorf("provider: %s is not built in, so it needs an address\nadd base_url = \"https://.../v1\"", name)
		}
	}
	p = cmp.Or(p, &provider{api: apiChat})
	p.name, p.api = name, cmp.Or(c.String("api"), p.api)
	if c.Has("base_url") {
		p.baseURL, p.urlName = c.String("base_url"), ""
		if err := checkURL(p.baseURL); err != nil {
			return nil, c.Errorf("base_url", "%v", err)
		}
	}
	if c.Given("api_key") {
		p.key, _ = c.Value("api_key").(*dsl.Secret)
	}
	return p, nil
}

func checkURL(address string) error {
	u, err := url.Parse(address)
	switch {
	case err != nil, u.Host == "", u.Scheme != "http" && u.Scheme != "https":
		return fmt.Errorf("want an address such as \"http://127.0.0.1:8000/v1\", got %q", address)
	case u.User != nil, u.RawQuery != "":
		return fmt.Errorf("the address of %s must hold no password and no query; give credentials as api_key or in headers", u.Host)
	}
	return nil
}

func entries(v starlark.Value) map[string]starlark.Value {
	out := map[string]starlark.Value{}
	if d, ok := v.(*starlark.Dict); ok {
		for key, value := range d.Entries() {
			out[string(key.(starlark.String))] = value
		}
	}
	return out
}

func readPrice(r *dsl.Record, api string) *price.Price {
	rate := func(field string, otherwise int64) int64 {
		if amount, err := dsl.ParseMoney(r.Get(field)); err == nil {
			return int64(amount)
		}
		return otherwise
	}
	input := rate("input", 0)
	write := input
	if api == apiAnthropic { // which charges a quarter more for what it caches
		write += input / 4
	}
	return &price.Price{Rates: price.Rates{
		Input: input, Output: rate("output", 0), Cached: rate("cached_input", input), CacheWrite: rate("cache_write", write),
	}}
}

func readRateLimit(c *dsl.Call, limits *dsl.Type) (rateLimit, error) {
	if !c.Has("rate_limit") {
		return rateLimit{}, nil
	}
	v := c.Value("rate_limit")
	if _, ok := v.(starlark.Int); ok {
		requests, err := c.AtLeast("rate_limit", 1)
		return rateLimit{Requests: requests}, err
	}
	v, err := limits.Conform(v)
	if err != nil {
		return rateLimit{}, c.Errorf("rate_limit", "%v\nwrite a number of requests a minute, or {\"requests\": 500, \"tokens\": 200000, \"concurrency\": 8}", err)
	}
	count := func(field string) int {
		n, _ := starlark.AsInt32(v.(*dsl.Record).Get(field)) // None is no limit
		return n
	}
	return rateLimit{Requests: count("requests"), Tokens: count("tokens"), Concurrency: count("concurrency")}, nil
}
