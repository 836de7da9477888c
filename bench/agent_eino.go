package main

import (
	"context"
	"net/http"

	"github.com/cloudwego/eino-ext/components/model/openai"
	"github.com/cloudwego/eino/components/tool"
	"github.com/cloudwego/eino/components/tool/utils"
	"github.com/cloudwego/eino/compose"
	"github.com/cloudwego/eino/flow/agent/react"
	"github.com/cloudwego/eino/schema"
)

// einoLoop builds Eino's ReAct agent, and gives a function that runs the loop on it.
// It keeps as many connections open as agrun does, which by default it would not.
func einoLoop(url string, stream bool) func() string {
	type number struct {
		N int `json:"n"`
	}
	ctx := context.Background()
	next := must(utils.InferTool("next", "Adds one.", func(_ context.Context, in number) (number, error) { return number{in.N + 1}, nil }))
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256, WriteBufferSize: 32 << 10}}
	counter := must(react.NewAgent(ctx, &react.AgentConfig{
		ToolCallingModel: must(openai.NewChatModel(ctx, &openai.ChatModelConfig{BaseURL: url, Model: "m", HTTPClient: client})),
		ToolsConfig:      compose.ToolsNodeConfig{Tools: []tool.BaseTool{next}},
		MaxStep:          2 * loopTurns,
	}))
	return func() string {
		messages := []*schema.Message{schema.SystemMessage(loopPrompt), schema.UserMessage("Count.")}
		if stream {
			return must(schema.ConcatMessageStream(must(counter.Stream(ctx, messages)))).Content
		}
		return must(counter.Generate(ctx, messages)).Content
	}
}
