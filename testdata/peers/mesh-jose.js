// Plays the peer "shop" with another JOSE library: it calls the service at $URL, and is called by it.
import assert from "node:assert/strict";
import { createHash, randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { CompactSign, compactVerify, generateKeyPair, importPKCS8, importSPKI } from "jose";

const { URL: base, SHOP_URL } = process.env;
const own = await importPKCS8(readFileSync("shop.key", "utf8"), "EdDSA");
const theirs = await importSPKI(readFileSync("bank.pub", "utf8"), "EdDSA");
const stranger = (await generateKeyPair("EdDSA")).privateKey;

const hash = (text) => "sha256:" + createHash("sha256").update(text).digest("hex");
const encode = (value) => Buffer.from(JSON.stringify(value));
const sign = (claims, { key = own, ...header } = {}) => new CompactSign(encode(claims)).setProtectedHeader({ alg: "EdDSA", typ: "agboss-mesh", ...header }).sign(key);
const unsigned = (claims) => [{ alg: "none", typ: "agboss-mesh" }, claims].map((part) => encode(part).toString("base64url")).join(".") + ".";
const ago = (seconds) => new Date(Date.now() - seconds * 1000).toISOString();
const claimsFor = (body, more) => ({
  schema: 1, issuer: "shop", audience: "bank", issuedAt: ago(0), expiresIn: "PT60S", bodyHash: hash(body),
  origin: { rootExecutionId: "r", executionId: "r", workflow: { name: "buy", version: "1" }, step: { component: "pay", idempotencyKey: randomUUID() } },
  callChain: [{ application: "shop", start: "buy", executionId: "r" }], ...more,
});
async function verified(token, typ) {
  const { payload, protectedHeader } = await compactVerify(token, theirs, { algorithms: ["EdDSA"] });
  assert.equal(protectedHeader.typ, typ);
  return JSON.parse(Buffer.from(payload));
}
async function post(path, body, headers) {
  const reply = await fetch(base + path, { method: "POST", body, headers: { "content-type": "application/json", ...headers } });
  return { http: reply.status, ...(await reply.json()) };
}

// Each protocol gives the text that an envelope covers, and a way to send that with one.
const protocols = {
  simple: {
    body: (memo) => JSON.stringify({ start: "pay", input: { memo } }),
    send: (body, envelope) => post("/a2a/execute", body, { "agboss-mesh": envelope }),
  },
  standard: {
    body: (memo) => JSON.stringify({ messageId: "m", parts: [{ data: { memo } }], role: "ROLE_USER" }),
    async send(body, envelope) {
      const uri = "https://agboss.dev/a2a/mesh/v1";
      const message = { metadata: { [uri]: { envelope } }, ...JSON.parse(body) };
      const reply = await post("/a2a", JSON.stringify({ jsonrpc: "2.0", id: 1, method: "SendMessage", params: { message } }, null, 1), { "a2a-version": "1.0" });
      const task = reply.result?.task;
      return task ? { report: task.metadata[uri].report, code: task.metadata.agrun.code } : reply;
    },
  },
  mcp: {
    body: (memo) => JSON.stringify({ memo }),
    async send(body, envelope) {
      const params = { name: "pay", arguments: JSON.parse(body), _meta: { "agboss.dev/mesh": envelope } };
      const reply = await post("/mcp", JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params }));
      const meta = reply.result?._meta;
      return meta ? { report: meta["agboss.dev/report"], code: meta["agrun/run"]?.code, ...meta["agboss.dev/error"] } : reply;
    },
  },
};

for (const [name, { body, send }] of Object.entries(protocols)) {
  // Ten copies of one call, at once, are one run with one report.
  const good = body("<tea & cake>"), claims = claimsFor(good), envelope = await sign(claims);
  const replies = await Promise.all(Array.from({ length: 10 }, () => send(good, envelope)));
  const reports = await Promise.all(replies.map((r) => verified(r.report, "agboss-mesh-report")));
  assert.equal(new Set(reports.map((r) => r.executionId)).size, 1, name);
  assert.deepEqual([reports[0].issuer, reports[0].spend, reports[0].bodyHash], ["bank", { total: "0.25", currency: "USD" }, hash(good)]);

  const bad = body("refused"), fresh = (more) => claimsFor(bad, more), hop = (application) => ({ application, start: "pay", executionId: "x" });
  for (const [token, http, code] of [
    [envelope, 401, "mesh.body-mismatch"],
    [await sign(fresh({ target: { name: "cancel" } })), 401, "mesh.body-mismatch"],
    [await sign(fresh({ audience: "other" })), 401, "mesh.audience-mismatch"],
    [await sign(fresh({ audience: undefined })), 401, "mesh.audience-mismatch"],
    [await sign(fresh({ issuedAt: ago(100) })), 401, "mesh.envelope-expired"],
    [await sign(fresh({ issuedAt: ago(-100) })), 401, "mesh.envelope-expired"],
    [await sign(fresh({ issuedAt: ago(400), expiresIn: "PT9999S" })), 401, "mesh.envelope-expired"],
    [await sign(fresh(), { key: stranger }), 401, "mesh.signature-invalid"],
    [unsigned(fresh()), 401, "mesh.signature-invalid"],
    [await sign(fresh(), { alg: "HS256", key: readFileSync("shop.pub") }), 401, "mesh.signature-invalid"],
    [await sign(fresh(), { typ: "agboss-mesh-report" }), 401, "mesh.signature-invalid"],
    [replies[0].report, 401, "mesh.signature-invalid"],
    ["not.a.token", 401, "mesh.signature-invalid"],
    [await sign(fresh({ issuer: "nobody" }), { key: stranger }), 401, name === "mcp" ? "auth.unauthenticated" : "a2a.caller-unauthenticated"],
    [await sign(fresh({ callChain: [hop("bank"), hop("shop")] })), 409, "limit.mesh-loop"],
    [await sign(fresh({ callChain: ["a", "b", "shop"].map(hop) })), 409, "limit.hops"],
    [await sign(fresh({ origin: claims.origin })), 409, "mesh.key-reused"],
  ]) {
    const reply = await send(bad, token);
    assert.deepEqual([reply.http ?? http, reply.code], [http, code], `${name}: ${JSON.stringify(reply)}`);
  }

  const bound = body("bound");
  assert.equal((await send(bound, await sign(claimsFor(bound, { budget: { remaining: "0.24", currency: "USD" } })))).code, "limit.budget");
  assert.equal((await send(bound, await sign(claimsFor(bound, { deadline: { remaining: "PT0S" } })))).code, "limit.deadline");
}

// The service calls back. Its envelope verifies here, and it believes only a report that is ours and for this call.
const server = createServer(async (request, response) => {
  let body = "";
  for await (const chunk of request) body += chunk;
  const claims = await verified(request.headers["agboss-mesh"], "agboss-mesh");
  assert.deepEqual([claims.issuer, claims.audience, claims.bodyHash, claims.expiresIn, claims.budget], ["bank", "shop", hash(body), "PT60S", { remaining: "2", currency: "USD" }]);
  assert.deepEqual(claims.callChain.map((h) => h.application), ["shop", "bank"]);
  assert.match(request.headers.traceparent, /^00-0af7651916cd43dd8448eb211c80319c-/);
  const report = { schema: 1, issuer: "shop", executionId: "e", spend: { total: "0.5", currency: "USD" }, bodyHash: hash(body), issuedAt: ago(0) };
  const typ = "agboss-mesh-report";
  const token = await {
    honest: () => sign(report, { typ }),
    forged: () => sign(report, { typ, key: stranger }),
    replayed: () => sign({ ...report, bodyHash: hash("another") }, { typ }),
    altered: () => sign({ ...report, outputHash: hash("2") }, { typ }),
  }[JSON.parse(body).input]();
  response.setHeader("content-type", "application/json");
  response.end(JSON.stringify({ status: "finished", threadId: "t", executionId: "e", output: 1, spend: report.spend, report: token }));
});
await new Promise((listening) => server.listen(new URL(SHOP_URL).port, "127.0.0.1", listening));
for (const [input, total] of Object.entries({ honest: "0.5", forged: "0.01", replayed: "0.01", altered: "0.01" })) {
  const body = JSON.stringify({ start: "ask", input });
  const reply = await post("/a2a/execute", body, { "agboss-mesh": await sign(claimsFor(body)), traceparent: "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01" });
  assert.deepEqual([reply.status, reply.spend.total], ["finished", total], input);
}
console.log("ok");
process.exit();
