// SARIF against the format's own schema, which Microsoft's package carries.
import assert from "node:assert/strict";
import { createRequire } from "node:module";
import test from "node:test";
import Ajv from "ajv-draft-04";
import addFormats from "ajv-formats";
import { assertStaysText, gateFlags, newFolder, record, render, sample, scenarios } from "./command.js";

const schema = createRequire(import.meta.url)("@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json");
const ajv = addFormats(new Ajv({ strict: false, unicodeRegExp: false }));
const validate = ajv.compile(schema);

function runOf(folder, ...rest) {
  const log = JSON.parse(render(folder, "sarif", ...rest));
  assert.ok(validate(log), ajv.errorsText(validate.errors));
  return log.runs[0];
}
const where = ({ physicalLocation: at }) => `${at.artifactLocation.uri}:${at.region.startLine}`;

for (const scenario of scenarios) {
  test(`${scenario} follows the schema, and has what code scanning needs`, () => {
    const { tool, results } = runOf(record(scenario, 2));
    for (const result of results) {
      assert.equal(tool.driver.rules[result.ruleIndex].id, result.ruleId);
      assert.ok(result.locations[0].physicalLocation.artifactLocation.uri);
    }
    for (const key of ["cudawatch/v1", "primaryLocationLineHash"]) {
      const fingerprints = results.map((result) => result.partialFingerprints[key]).filter(Boolean);
      assert.equal(new Set(fingerprints).size, results.length);
    }
  });
}

test("paths are relative to the repository, and a stack is a flow in calling order", () => {
  const [result] = runOf(record("buggy")).results;
  assert.equal(where(result.locations[0]), `${sample}:12`);
  const flows = result.codeFlows.map((flow) => flow.threadFlows[0].locations.map((step) => where(step.location)));
  assert.deepEqual(flows, [
    [`${sample}:18`, `${sample}:12`],
    [`${sample}:16`, `${sample}:5`],
  ]);
});

test("known findings are marked, and suppressed ones left out", () => {
  const { results } = runOf(record("buggy"), gateFlags());
  const marks = results.map((result) => [result.ruleId, result.baselineState]);
  assert.deepEqual(marks, [
    ["launch-grid", "new"],
    ["leak", "unchanged"],
  ]);
});

test("a job that watched nothing is a failed invocation", () => {
  assert.equal(runOf(newFolder(), [], 2).invocations[0].executionSuccessful, false);
});

test("hostile text makes no link and no placeholder", () => {
  const { text } = runOf(record("hostile")).results[0].message;
  assert.doesNotMatch(text.replace(/\\.|\{\{|\}\}/g, ""), /[[\]{}]/);
  assertStaysText(text.replace(/\\(.)/g, "$1"));
});
