// Runs the commands of the example jobs as they are written, in a project whose one test records a scenario.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import test from "node:test";
import { parse as parseJunit } from "junit2json";
import { parse as parseYaml } from "yaml";
import { cudawatch, execute, makeJournals, repository, write } from "./command.js";

const example = (name) => parseYaml(fs.readFileSync(`${repository}/examples/ci/${name}`, "utf8"));

function runJob(testCommand, commands, variables) {
  const lists = `cmake_minimum_required(VERSION 3.22)
project(user NONE)
enable_testing()
add_test(NAME gpu COMMAND ${testCommand})`;
  const cwd = path.dirname(write("CMakeLists.txt", lists));
  const PATH = `${path.dirname(cudawatch)}:${process.env.PATH}`;
  const options = { cwd, variables: { ...variables, PATH, GITHUB_STEP_SUMMARY: `${cwd}/summary.md` } };
  const results = commands.map((command) => execute(["bash", "-e", "-c", command], options));
  return { results, read: (name) => fs.readFileSync(`${cwd}/${name}`, "utf8") };
}

function github(testCommand) {
  const { env, steps } = example("github-actions.yml").jobs.test;
  const commands = steps.flatMap((step) => step.run ?? []);
  return { ...runJob(testCommand, commands, env), sarifFile: steps.at(-1).with.sarif_file };
}

function gitlab(testCommand) {
  const job = example("gitlab-ci.yml")["gpu-tests"];
  const commands = [...job.script, ...job.after_script];
  return { ...runJob(testCommand, commands, job.variables), junitFile: job.artifacts.reports.junit };
}

const statuses = (results) => results.map((result) => result.status);

for (const [scenario, rule] of [
  ["leaky", null],
  ["full", "capacity"],
  ["buggy", "launch-grid"],
]) {
  const command = `"${makeJournals}" ${scenario}`;
  const expected = [0, rule ? 1 : 0, 0];
  const outcome = rule ? `fails on ${rule}` : "passes with a warning";

  test(`the GitHub job ${outcome}`, () => {
    const { results, read, sarifFile } = github(command);
    assert.deepEqual(statuses(results), expected);
    assert.equal(/^::error title=cudawatch ([\w-]+)/m.exec(results[2].stdout)?.[1] ?? null, rule);
    assert.match(read("summary.md"), rule ? /cudawatch failed/ : /cudawatch found no violations/);
    assert.equal(JSON.parse(read(sarifFile)).runs[0].results[0].ruleId, rule ?? "leak");
  });

  test(`the GitLab job ${outcome}`, async () => {
    const { results, read, junitFile } = gitlab(command);
    assert.deepEqual(statuses(results), expected);
    assert.equal((await parseJunit(read(junitFile))).failures, rule ? 1 : 0);
  });
}

test("the GitHub job may upload SARIF from a private repository", () => {
  const needed = { actions: "read", contents: "read", "security-events": "write" };
  assert.deepEqual(example("github-actions.yml").permissions, needed);
});

test("both jobs fail, and say why, if no test used CUDA", () => {
  const [onGithub, onGitlab] = [github("true"), gitlab("true")];
  assert.deepEqual([onGithub.results[1].status, onGitlab.results[1].status], [125, 125]);
  assert.match(onGithub.results[2].stdout, /^::error .*no CUDA process was watched/);
  assert.match(onGitlab.read(onGitlab.junitFile), /<error .*no CUDA process was watched/);
});
