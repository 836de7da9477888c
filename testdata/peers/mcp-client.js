// Uses the app in the current folder through the official SDK, over one transport: stdio, http or sse.
import assert from "node:assert/strict";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { SSEClientTransport } from "@modelcontextprotocol/sdk/client/sse.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const requestInit = { headers: { Authorization: `Bearer ${process.env.KEY}` } };
const transports = {
  stdio: () => new StdioClientTransport({ command: "agrun", args: ["mcp"], env: process.env }),
  http: () => new StreamableHTTPClientTransport(new URL("/mcp", process.env.URL), { requestInit }),
  sse: () => new SSEClientTransport(new URL("/mcp/sse", process.env.URL), { requestInit }),
};
const client = new Client({ name: "peer", version: "1" }, { capabilities: { elicitation: {} } });
client.onerror = (error) => assert.ok(closing, error);
let closing = false;
const answers = [];
const questions = [];
client.setRequestHandler(ElicitRequestSchema, ({ params }) => (questions.push(params), answers.shift()));
await client.connect(transports[process.argv[2]]());
const call = (name, args, options) => client.callTool({ name, arguments: args }, undefined, options);

// Once it has the list, the client checks each structured result against its schema.
const { tools } = await client.listTools();
assert.deepEqual(tools.map((t) => t.name), ["answer_pause", "decide", "get_run", "get_session_status", "handle_message", "list_agents", "refund", "spin"]);
assert.deepEqual((await call("decide", { cents: 5 })).structuredContent, { _type: "Refund", cents: 5 });
assert.equal((await call("decide", { cents: "five" })).isError, true);
assert.equal((await call("handle_message", { input: "hi" })).structuredContent.response, "hello");
assert.equal((await call("list_agents", {})).structuredContent.agents.length, 1);
await assert.rejects(call("nope", {}), { code: -32602 });

answers.push({ action: "accept", content: { approved: true } }, { action: "decline" }, { action: "cancel" });
assert.equal((await call("refund", { input: 5 })).structuredContent.result, "paid");
assert.equal(questions[0].message, "Refund 5?");
assert.deepEqual(questions[0].requestedSchema.required, ["approved"]);
assert.equal((await call("refund", { input: 6 })).structuredContent.result, "withdrawn");
assert.match((await call("refund", { input: 7 })).content[0].text, /is waiting/);

// Progress arrives while the run goes on, and a cancel stops it.
const abort = new AbortController();
let id;
await assert.rejects(call("spin", {}, { signal: abort.signal, onprogress: ({ message }) => ((id = message), abort.abort()) }));
let run;
do run = (await call("get_run", { run_id: id, wait_seconds: 20 }))._meta?.["agrun/run"];
while (!run);
assert.equal(run.status, "cancelled");

closing = true;
await client.close();
console.log("ok");
