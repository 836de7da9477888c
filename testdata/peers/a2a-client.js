// Drives the service at $URL with the official A2A client, over the binding that the argument names.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { Role, TaskState } from "@a2a-js/sdk";
import { ClientFactory, ClientFactoryOptions } from "@a2a-js/sdk/client";

const factory = new ClientFactory(ClientFactoryOptions.createFrom(ClientFactoryOptions.default, { preferredTransports: [process.argv[2]] }));
const client = await factory.createFromUrl(process.env.URL);
const as = (key) => ({ serviceParameters: { Authorization: `Bearer ${key}` } });
const acme = as(process.env.ACME_KEY), other = as(process.env.OTHER_KEY);

const part = (value) => ({ content: { $case: typeof value === "string" ? "text" : "data", value } });
const message = (value, more) => ({ message: { messageId: randomUUID(), role: Role.ROLE_USER, parts: [part(value)], ...more } });
const start = (name, value) => message(value, { metadata: { start: name } });
const output = (task) => task.artifacts[0].parts[0].content.value;

// It sends, and the same message again is the same task.
const hello = message("Ada");
let task = await client.sendMessage(hello, acme);
assert.equal(task.status.state, TaskState.TASK_STATE_COMPLETED);
assert.equal(output(task), "Hello, Ada");
assert.equal((await client.sendMessage(hello, acme)).id, task.id);
assert.notEqual((await client.sendMessage(hello, other)).id, task.id);
assert.equal(output(await client.getTask({ id: task.id }, acme)), "Hello, Ada");
await assert.rejects(client.getTask({ id: task.id }, other), /no run/);
await assert.rejects(client.sendMessage(hello));

// It streams.
const events = [];
for await (const { payload } of client.sendMessageStream(message("Bo"), acme)) events.push(payload);
assert.deepEqual(events.map((e) => e.$case), ["task", "statusUpdate", "artifactUpdate", "statusUpdate"]);
assert.equal(events[1].value.status.message.parts[0].content.value, "greeting");
assert.equal(events[2].value.artifact.parts[0].content.value, "Hello, Bo");
assert.equal(events[3].value.status.state, TaskState.TASK_STATE_COMPLETED);

// It answers a task that needs input.
task = await client.sendMessage(start("refund", { cents: 5 }), acme);
assert.equal(task.status.state, TaskState.TASK_STATE_INPUT_REQUIRED);
assert.equal(task.status.message.parts[0].content.value, "Refund 5?");
await assert.rejects(client.sendMessage(message({ approved: true }, { taskId: task.id }), other), /no run/);
task = await client.sendMessage(message({ approved: true }, { taskId: task.id, contextId: task.contextId }), acme);
assert.deepEqual(output(task), { paid: 5 });

// It cancels.
task = await client.sendMessage(start("refund", { cents: 7 }), acme);
await assert.rejects(client.cancelTask({ id: task.id }, other), /no run/);
assert.equal((await client.cancelTask({ id: task.id }, acme)).status.state, TaskState.TASK_STATE_CANCELED);
const listed = await client.listTasks({ contextId: task.contextId, status: TaskState.TASK_STATE_UNSPECIFIED }, acme);
assert.deepEqual(listed.tasks.map((t) => t.id), [task.id]);
console.log("ok");
