// JUnit XML has no schema of its own, so junit2json, a consumer with a strict XML parser, reads it.
import assert from "node:assert/strict";
import test from "node:test";
import { parse } from "junit2json";
import { assertStaysText, gateFlags, newFolder, record, render, scenarios } from "./command.js";

const suiteOf = async (folder, ...rest) => (await parse(render(folder, "junit", ...rest))).testsuite[0];
const outcome = (item) => ["failure", "error", "skipped"].find((name) => name in item) ?? "passed";

for (const scenario of scenarios) {
  test(`${scenario} has distinct names and true totals`, async () => {
    const { testcase, tests, failures } = await suiteOf(record(scenario, 2));
    assert.equal(new Set(testcase.map((item) => item.name)).size, tests);
    assert.equal(testcase.filter((item) => item.failure).length, failures);
    assert.equal(failures === 0, ["clean", "tensors", "killed"].includes(scenario));
  });
}

test("only violations fail", async () => {
  const folder = record("buggy");
  assert.deepEqual((await suiteOf(folder)).testcase.map(outcome), ["passed", "failure", "passed", "passed"]);
  const { testcase } = await suiteOf(folder, gateFlags());
  assert.deepEqual(testcase.map(outcome), ["passed", "failure", "skipped", "skipped"]);
  assert.match(testcase[1].failure[0].inner, /grid\.y is 68360.*train\.py:12.*hint:/s);
});

test("a job that watched nothing is an error", async () => {
  assert.match((await suiteOf(newFolder(), [], 2)).testcase[0].error[0].message, /no CUDA process/);
});

test("hostile text stays text", async () => {
  const [failure] = (await suiteOf(record("hostile"))).testcase[1].failure;
  [failure.message, failure.inner].forEach(assertStaysText);
});
