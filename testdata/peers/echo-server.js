// The official SDK's server with one echo tool, for the benchmark. It is set up to be as fast as it can:
// node:http with no framework, a session for each client, and JSON replies in place of streams.
import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { z } from "zod";

const sessions = new Map();

async function begin() {
  const server = new McpServer({ name: "echo", version: "1" });
  const shape = { text: z.string() };
  server.registerTool("echo", { inputSchema: shape, outputSchema: shape }, (value) => ({
    content: [{ type: "text", text: JSON.stringify(value) }],
    structuredContent: value,
  }));
  const transport = new StreamableHTTPServerTransport({
    sessionIdGenerator: randomUUID,
    enableJsonResponse: true,
    onsessioninitialized: (id) => sessions.set(id, transport),
  });
  await server.connect(transport);
  return transport;
}

const listener = createServer((req, res) => {
  const chunks = [];
  req.on("data", (chunk) => chunks.push(chunk));
  req.on("end", async () => {
    const transport = sessions.get(req.headers["mcp-session-id"]) ?? (await begin());
    await transport.handleRequest(req, res, JSON.parse(Buffer.concat(chunks)));
  });
}).listen(0, "127.0.0.1", () => console.error(`listening on http://127.0.0.1:${listener.address().port}`));
