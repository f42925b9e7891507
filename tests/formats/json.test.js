// The JSON report against its published schema, with Ajv.
import assert from "node:assert/strict";
import fs from "node:fs";
import test from "node:test";
import Ajv from "ajv/dist/2020.js";
import addFormats from "ajv-formats";
import { assertStaysText, gateFlags, newFolder, record, render, repository, scenarios } from "./command.js";

const read = (name, reviver) => JSON.parse(fs.readFileSync(`${repository}/${name}`, "utf8"), reviver);

// The published schema leaves room for later fields. Closing it here shows that it describes all of today's.
const close = (key, node) => (node?.properties && node.type ? { ...node, additionalProperties: false } : node);
const ajv = addFormats(new Ajv());
const validate = ajv.compile(read("docs/report.schema.json", close));

function valid(report) {
  assert.ok(validate(report), ajv.errorsText(validate.errors));
  return report;
}
const reportOf = (folder, ...rest) => valid(JSON.parse(render(folder, "json", ...rest)));

for (const scenario of scenarios) {
  test(`${scenario} follows the schema`, () => assert.equal(reportOf(record(scenario, 2)).processes.length, 2));
}

test("tensors, streams and threads are there to be validated", () => {
  const { tensors } = reportOf(record("tensors")).processes[0].contexts[0];
  assert.deepEqual([tensors.peak_bytes, tensors.sites[0].bytes_at_peak], [3 * 2 ** 30, 2 ** 30]);
  const [{ contexts, threads }] = reportOf(record("killed")).processes;
  assert.equal(contexts[0].tensors, undefined);
  assert.deepEqual(
    contexts[0].streams.map((stream) => stream.state),
    ["running", "queued", "idle"],
  );
  assert.equal(threads[0].api, "cudaDeviceSynchronize");
});

test("the gate's part follows the schema", () => {
  const report = reportOf(record("buggy"), [...gateFlags(), "--max-peak", "1g"]);
  const marks = report.findings.map(({ rule, known, violation }) => [rule, known, violation]);
  assert.deepEqual(marks, [
    ["launch-grid", false, true],
    ["budget", false, true],
    ["leak", true, false],
  ]);
  assert.equal(report.suppressed[0].suppressed_by, "coverage:*");
  assert.deepEqual(
    report.gate.suppressions.map((use) => use.findings),
    [1, 0],
  );
});

test("a job that watched nothing still gives a report", () => {
  assert.equal(reportOf(newFolder(), [], 2).gate.passed, false);
});

test("the first version's report follows today's schema", () => {
  assert.equal(valid(read("tests/fixtures/report-v1.json")).schema, 1);
});

test("the schema refuses a wrong report", () => {
  const report = reportOf(record("buggy"));
  report.findings[0].severity = "fatal";
  assert.equal(validate(report), false);
});

test("hostile text stays text", () => {
  const { findings, processes } = reportOf(record("hostile"));
  const [{ message, kernel, details, stack }] = findings;
  [message, kernel, details.nested[0], stack[0].file, processes[0].host].forEach(assertStaysText);
  assert.ok(stack[0].function.includes("##[error]%0A\\x1b[31m\\xc2\\x9b\\xff\\xfe"));
});
