package scenario

import (
	"encoding/json"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/agrun/agrun/internal/llmtest"
	"github.com/agrun/agrun/stdlib/llm"
)

const modelUsage = `usage:
	model say [FLAGS] TEXT|@FILE
	model call [FLAGS] [-text TEXT] TOOL ARGUMENTS [TOOL ARGUMENTS...]
	model answer [FLAGS] JSON|@FILE
	model fail [FLAGS] [-code CODE] [-retry-after D] STATUS [REASON]
	model sent [-wait] [COUNT]
flags: -when TEXT, -times N, -think TEXT, -usage INPUT,OUTPUT[,CACHED[,CACHE_WRITE]],
	-end stop|length|refusal|error|cut|drop|hang`

// scriptedModel stands in for every provider, at $MODEL_URL.
type scriptedModel struct {
	*llmtest.Server
	used bool
}

func setUpModel(env *testscript.Env) error {
	server, err := llmtest.Start(llmtest.Options{})
	if err != nil {
		return err
	}
	env.Defer(server.Close)
	env.Values[(*scriptedModel)(nil)] = &scriptedModel{Server: server}
	env.Setenv("MODEL_URL", server.URL)
	env.Setenv(llm.RedirectSetting, server.URL)
	return nil
}

// modelCommand scripts the model's next turn, or shows what it was sent.
func modelCommand(ts *testscript.TestScript, neg bool, args []string) {
	if neg || len(args) == 0 {
		ts.Fatalf(modelUsage)
	}
	m := ts.Value((*scriptedModel)(nil)).(*scriptedModel)
	if !m.used {
		m.used = true
		ts.Defer(func() { failAtEnd(ts, m.problems()) })
	}
	if args[0] == "sent" {
		m.sent(ts, args[1:])
		return
	}

	var t llmtest.Turn
	var times int
	verb := args[0]
	args = parse(ts, args[1:], func(f *flag.FlagSet) {
		f.IntVar(&times, "times", 1, "")
		turnFlags(f, &t)
	})
	for i, arg := range args {
		if file, ok := strings.CutPrefix(arg, "@"); ok {
			args[i] = strings.TrimSuffix(ts.ReadFile(file), "\n")
		}
	}
	switch n := len(args); {
	case verb == "say" && n == 1:
		t.Text = args[0]
	case verb == "call" && n > 0 && n%2 == 0:
		for pair := range slices.Chunk(args, 2) {
			t.Calls = append(t.Calls, llmtest.Call{Name: pair[0], Args: pair[1]})
		}
	case verb == "answer" && n == 1:
		t.Calls = []llmtest.Call{{Name: "final_answer", Args: answerArguments(args[0])}}
	case verb == "fail" && (n == 1 || n == 2):
		if t.Status, _ = strconv.Atoi(args[0]); t.Status < 400 || t.Status > 599 {
			ts.Fatalf("model fail: want a status from 400 to 599, got %s", args[0])
		}
		t.Text = append(args, "")[1]
	default:
		ts.Fatalf(modelUsage)
	}
	for range times {
		m.Script(t)
	}
}

func turnFlags(f *flag.FlagSet, t *llmtest.Turn) {
	f.StringVar(&t.When, "when", "", "")
	f.StringVar(&t.Text, "text", "", "")
	f.StringVar(&t.Reasoning, "think", "", "")
	f.StringVar(&t.ErrorCode, "code", "", "")
	f.DurationVar(&t.RetryAfter, "retry-after", 0, "")
	f.Func("end", "", func(s string) error {
		const endings = "stop length refusal error cut drop hang"
		if t.End = llmtest.End(s); !slices.Contains(strings.Fields(endings), s) {
			return fmt.Errorf("want one of: %s", endings)
		}
		return nil
	})
	f.Func("usage", "", func(s string) (err error) {
		t.Usage = new(llmtest.Usage)
		counts, texts := []*int64{&t.Usage.Input, &t.Usage.Output, &t.Usage.Cached, &t.Usage.CacheWrite}, strings.SplitN(s, ",", 4)
		for i := 0; i < len(texts) && err == nil; i++ {
			*counts[i], err = strconv.ParseInt(texts[i], 10, 64)
		}
		return err
	})
}

// answerArguments makes a call's arguments of an answer: an object as it is, any
// other JSON in an object, and other text as a string.
func answerArguments(answer string) string {
	if strings.HasPrefix(answer, "{") {
		return answer
	}
	value := json.RawMessage(answer)
	if !json.Valid(value) {
		value, _ = json.Marshal(answer)
	}
	return `{"answer":` + string(value) + `}`
}

// sent prints the requests so far as a JSON array, and checks how many there were.
func (m *scriptedModel) sent(ts *testscript.TestScript, args []string) {
	var wait bool
	args = parse(ts, args, func(f *flag.FlagSet) { f.BoolVar(&wait, "wait", false, "") })
	if len(args) > 1 || wait && len(args) == 0 {
		ts.Fatalf(modelUsage)
	}
	want := -1
	if len(args) == 1 {
		var err error
		want, err = strconv.Atoi(args[0])
		ts.Check(err)
	}
	if wait {
		eventually(func() bool { return len(m.Requests()) >= want })
	}
	got := append([]*llmtest.Request{}, m.Requests()...)
	out := json.NewEncoder(ts.Stdout())
	out.SetEscapeHTML(false)
	ts.Check(out.Encode(got))
	if want >= 0 && (len(got) < want || len(got) > want && !wait) {
		ts.Fatalf("the model was sent %d requests, want %d", len(got), want)
	}
}

func (m *scriptedModel) problems() (problems []string) {
	for i, r := range m.Requests() {
		if r.Rejected != "" {
			problems = append(problems, fmt.Sprintf("the model rejected request %d: %s", i+1, r.Rejected))
		}
	}
	if n := m.Unused(); n > 0 {
		problems = append(problems, fmt.Sprintf("the model has %d unused turns", n))
	}
	return problems
}
