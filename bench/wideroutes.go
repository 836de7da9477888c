package main

import (
	"fmt"
	"strings"
)

func (w *wide) routes() {
	route := func(name, path, body, has string) { w.time(name, func() { w.ask(path, body, has) }) }
	// on times a request about a run that was just begun, whose reply gives the %s in body.
	on := func(name, start, field, path, body, has string) {
		w.timeOn(name, func() string { return w.execute(start, w.order).Get(field).Str }, func(id string) { w.ask(path, fmt.Sprintf(body, id), has) })
	}
	rpc := func(method, params string) string {
		return `{"jsonrpc":"2.0","id":1,"method":"` + method + `","params":` + params + `}`
	}
	tool := func(name, arguments string) string {
		return rpc("tools/call", `{"name":"`+name+`","arguments":`+arguments+`}`)
	}
	const yes = `{"approved":true}`
	long := w.execute("by_line", w.order).Get("executionId").Str

	route("GET /health/deep", "/health/deep", "", "healthy")
	route("A2A card", "/.well-known/agent-card.json", "", "skills")
	route("A2A execute", "/a2a/execute", `{"start":"total","input":`+w.order+`}`, "finished")
	route("A2A execute, a write for each line", "/a2a/execute", `{"start":"by_line","input":`+w.order+`}`, "finished")
	route("A2A status", "/a2a/status", `{"executionId":"`+long+`"}`, "finished")
	on("A2A resume", "approve", "pauseIds.0", "/a2a/resume", `{"pauseId":%q,"decision":`+yes+`}`, "finished")
	on("A2A cancel", "approve", "threadId", "/a2a/cancel", `{"threadId":%q}`, "cancelled")
	w.time("A2A SendMessage", func() {
		message := fmt.Sprintf(`{"message":{"messageId":"m%d","role":"ROLE_USER","parts":[{"data":%s}]}}`, w.serial.Add(1), w.order)
		w.ask("/a2a", rpc("SendMessage", message), "COMPLETED")
	})
	route("A2A GetTask", "/a2a", rpc("GetTask", `{"id":"`+long+`"}`), "COMPLETED")
	route("A2A ListTasks", "/a2a", rpc("ListTasks", `{}`), "COMPLETED")
	route("A2A ListTasks, failed", "/a2a", rpc("ListTasks", `{"status":"TASK_STATE_FAILED"}`), "FAILED")

	route("MCP tools/list", "/mcp", rpc("tools/list", `{}`), "by_line")
	route("MCP tools/call", "/mcp", tool("total", w.order), "cents")
	route("MCP search", "/mcp", tool("notes", fmt.Sprintf(`{"query":%q}`, w.question)), "score")
	route("MCP get_run", "/mcp", tool("get_run", `{"run_id":"`+long+`"}`), "finished")
	on("MCP answer_pause", "approve", "pauseIds.0", "/mcp", tool("answer_pause", `{"pause_id":%q,"decision":`+yes+`}`), "finished")
	message := fmt.Sprintf(`{"input":%q,"session_id":"s1"}`, strings.Repeat("Where is my parcel? ", min(w.lines, 400)))
	route("POST /v1/request", "/v1/request", message, "on its way")
	route("MCP get_session_status", "/mcp", tool("get_session_status", `{"session_id":"s1"}`), "turn_history")
	route("Webhook", "/hooks/total", w.order, "id")

	route("Page: the document", "/", "", "agrun")
	route("Page: runs", "/ui/runs", "", "total")
	route("Page: runs of one workflow", "/ui/runs?start=by_line", "", "by_line")
	route("Page: failed runs", "/ui/runs?status=failed", "", "broken")
	route("Page: a search that finds nothing", "/ui/runs?q=zebra", "", "runs")
	route("Page: inbox", "/ui/inbox", "", "manager")
	route("Page: a run", "/ui/run?id="+long, "", "by_line")
	route("Page: a step", "/ui/step?at=0&id="+long, "", "SKU")
	route("Page: graph", "/ui/graph?name=by_line", "", "note")
	route("Page: search", "/ui/search", fmt.Sprintf(`{"name":"notes","query":%q}`, w.question), "score")
	route("Page: start", "/ui/start", `{"start":"total","input":`+w.order+`}`, "id")
	on("Page: answer", "approve", "pauseIds.0", "/ui/answer", `{"id":%q,"value":`+yes+`}`, "")
}
