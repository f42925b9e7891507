// The trace in the engine of Chrome's Performance panel, which reads the same format as Perfetto and is on npm.
import assert from "node:assert/strict";
import test from "node:test";
import { analyzeEvents } from "@paulirish/trace_engine/analyze-trace.mjs";
import { assertStaysText, record, render } from "./command.js";

const eventsOf = (...journals) => JSON.parse(render(record(...journals), "perfetto")).traceEvents;

async function processesIn(events) {
  const { data } = (await analyzeEvents(events)).parsedTrace;
  return [...data.Renderer.processes].map(([pid, { threads }]) => ({
    name: data.Meta.processNames.get(pid).args.name,
    entries: [...threads.values()].flatMap((thread) => thread.entries),
  }));
}

test("each rank is a process with its findings", async () => {
  const processes = await processesIn(eventsOf("buggy", 2));
  assert.equal(processes.length, 2);
  assert.match(processes[1].name, /rank 1.*\.\/train/);
  const launch = processes[1].entries.find((entry) => entry.name === "error[launch-grid]");
  assert.equal(launch.ts, 700_000);
  assert.match(launch.args.finding, /grid\.y is 68360/);
});

test("each library has a counter", () => {
  const counters = eventsOf("buggy").filter((event) => event.ph === "C");
  const highest = (name) => Math.max(...counters.filter((c) => c.name.endsWith(name)).map((c) => c.args.bytes));
  assert.deepEqual(
    ["capacity", "the program", "PyTorch"].map((name) => highest(name) / 2 ** 30),
    [16, 7, 4],
  );
});

test("a pool's tensors have a counter beside the pool's", () => {
  const counter = (events, name) => events.filter((event) => event.name === `context 1 on GPU 0: live in ${name}`);
  const events = eventsOf("tensors");
  const gibs = (name) => counter(events, name).map((event) => event.args.bytes / 2 ** 30);
  assert.deepEqual(gibs("PyTorch's tensors").slice(-3), [21 / 16, 3, 0]);
  assert.equal(Math.max(...gibs("PyTorch")), 4);
  assert.doesNotMatch(JSON.stringify(eventsOf("buggy")), /tensors/);
});

test("the tensors' peak names who held it", async () => {
  const [{ entries }] = await processesIn(eventsOf("tensors"));
  const peak = entries.find((entry) => entry.name === "context 1 on GPU 0: peak of tensors");
  assert.equal(peak.ts, 960_000);
  assert.deepEqual(peak.args, {
    bytes: 3 * 2 ** 30,
    holders: [
      "1.5 GiB from train.py:11 in step, by aten::addmm (gpt2.py:310 in forward)",
      "768 MiB from train.py:11 in step, by aten::native_layer_norm (gpt2.py:921 in forward)",
      "512 MiB from train.py:5 in load",
      "256 MiB from SqrtBackward0 in PyTorch's backward pass",
    ],
  });
});

test("hostile text stays text", async () => {
  const [{ entries }] = await processesIn(eventsOf("hostile"));
  assertStaysText(entries.find((entry) => entry.name === "error[kernel-fault]").args.finding);
});
