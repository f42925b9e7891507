// What this folder's scripts share: made-up journals, and the command that renders them.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { fileURLToPath } from "node:url";

export const repository = path.resolve(fileURLToPath(import.meta.url), "../../..");
export const cudawatch = path.join(process.env.BUILD_DIR, "bin/cudawatch");
export const makeJournals = path.join(process.env.BUILD_DIR, "tests/formats/make_journals");
export const sample = "tests/formats/sample/train.py";
export const scenarios = ["clean", "buggy", "tensors", "killed", "hostile", "noisy"];

// Parts of the hostile scenario's text, as they must still read once a consumer has decoded the format.
export const hostileParts = ["</script><script>window.attacked=1</script><!--", "]]>&amp;\"'", "%0A\\x1b[31m"];

const scratch = fs.mkdtempSync(path.join(os.tmpdir(), "cudawatch-formats-"));
process.on("exit", () => fs.rmSync(scratch, { recursive: true }));

export const newFolder = () => fs.mkdtempSync(path.join(scratch, "f"));

export function write(name, content) {
  const file = path.join(newFolder(), name);
  fs.writeFileSync(file, content);
  return file;
}

export function execute([program, ...words], { cwd = repository, variables = {} } = {}) {
  const inherited = Object.entries(process.env).filter(([name]) => !/^(CUDAWATCH|GITHUB|CI)_/.test(name));
  const env = { ...Object.fromEntries(inherited), ...variables };
  const result = spawnSync(program, words, { cwd, env, maxBuffer: 2 ** 30 });
  assert.ifError(result.error);
  const stdout = new TextDecoder("utf-8", { fatal: true }).decode(result.stdout);
  return { status: result.status, stdout, stderr: String(result.stderr) };
}

// Returns a new folder that holds the journals.
export function record(scenario, processes = 1) {
  const folder = newFolder();
  const result = execute([makeJournals, scenario, processes], { variables: { CUDAWATCH_OUTPUT: folder } });
  assert.equal(result.status, 0, result.stderr);
  return folder;
}

export function render(folder, format, flags = [], status = 0) {
  const result = execute([cudawatch, "report", folder, "--format", format, "--source-root", repository, ...flags]);
  assert.equal(result.status, status, result.stderr);
  // No format may pass on a control character, whatever the journal holds.
  if (format !== "html") assert.doesNotMatch(result.stdout, /[\0-\x09\x0b-\x1f\x7f-\x9f]/);
  return result.stdout;
}

// With the buggy scenario: its leak is in the baseline, its note is suppressed, and its launch is new.
export function gateFlags() {
  const baseline = write("baseline.json", render(record("leaky"), "json"));
  return ["--baseline", baseline, "--suppressions", write("known.txt", "coverage:*\nleak:absent\n")];
}

export function assertStaysText(decoded) {
  for (const part of hostileParts) assert.ok(decoded.includes(part), `${part} is not in ${decoded}`);
}
