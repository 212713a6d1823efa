import json

import pytest
from support.toolchains import PRIVATE
from support.world import missing_tool, required

from agent_queue.core.model.report import Selection

pytestmark = pytest.mark.toolchain

MODULES = PRIVATE / "runners-node/node_modules"
COMMANDS = {
    "jest": "jest",
    "vitest": "vitest run --globals",
    "mocha": "mocha '*.test.js'",
    "node": "node --test",
}
NODE_IMPORTS = 'const { describe, it, before } = require("node:test");\n'
KINDS = """describe("grp", () => {
  it("ok (1)", () => {});
  it("twin", () => {});
  it("twin", () => { throw new Error("one is not two"); });
  it.skip("later", () => {});
});
"""
STATUSES = {
    "web/a.test.js::grp > ok (1)": "passed",
    "web/a.test.js::grp > twin": "passed",
    "web/a.test.js::grp > twin #2": "failed",
    "web/a.test.js::grp > later": "skipped",
}
PASSES = 'it("ok", () => {});\n'
PASSED = {"web/a.test.js::ok": "passed"}
FLAKY = 'let runs = 0;\nit("ok", () => { if (!runs++) throw new Error("first"); });\n'


def npm_test(suite, runner, source, script="{}", **files):
    """Run `npm test` in a project below the top, whose script is the runner's command put into `script`."""
    if not MODULES.is_dir():
        missing_tool("the test runners are missing: run scripts/install-test-toolchains")
    suite.link(required("node"), required("npm"))
    if runner == "node":
        source = NODE_IMPORTS + source
    manifest = json.dumps({"scripts": {"test": script.format(COMMANDS[runner])}})
    files |= {"package.json": manifest, "a.test.js": source}
    suite.write({f"web/{name}": text for name, text in files.items()})
    # The folder itself is the project's own, since runners keep their caches there.
    (suite.path / "web/node_modules").mkdir()
    (suite.path / "web/node_modules/.bin").symlink_to(MODULES / ".bin")
    return suite.collect("cd web && npm test --offline --no-update-notifier")


@pytest.mark.parametrize("runner", COMMANDS)
def test_each_test_has_an_id_and_the_console_is_kept(suite, runner):
    run = npm_test(suite, runner, KINDS)
    assert (run.code, run.statuses) == (1, STATUSES), run.output
    assert "one is not two" in run.results["web/a.test.js::grp > twin #2"].message
    assert "one is not two" in run.output and "deprecated" not in run.output


@pytest.mark.parametrize("runner", COMMANDS)
def test_a_file_that_cannot_be_imported_is_not_loaded(suite, runner):
    run = npm_test(suite, runner, 'require("./new-name");\n' + PASSES)
    assert run.statuses == {"web/a.test.js": "not_loaded"}
    assert "new-name" in run.results["web/a.test.js"].message


@pytest.mark.parametrize("runner", COMMANDS)
def test_a_runner_that_a_test_starts_adds_nothing_where_the_script_sets_node_options(suite, runner):
    outer = """it("ok", () => {
      const assert = require("assert");
      assert.equal(process.env.NODE_OPTIONS, "--no-warnings");
      assert.ok(!process.env.PYTHONPATH && !process.env.PATH.includes("reports "));
      assert.equal(require("child_process").spawnSync("node", ["inner.js"]).status, 1);
    }, 60000);
    """
    inner = 'require("node:test")("inner", () => { throw new Error(); });\n'
    script = "NODE_OPTIONS=--no-warnings {}"
    run = npm_test(
        suite, runner, outer, script, **{"inner.js": inner, ".mocharc.json": '{"timeout": 60000}'}
    )
    assert (run.code, run.statuses) == (0, PASSED), run.output


@pytest.mark.parametrize(
    ("runner", "script"),
    [
        ("jest", "{} --json --outputFile=own.out"),
        ("vitest", "{}"),
        ("mocha", "{} --reporter json --reporter-option output=own.out"),
        ("node", "{} --test-reporter=tap >own.out"),
    ],
)
def test_the_projects_own_report_is_written(suite, runner, script):
    config = 'export default { test: { reporters: ["junit"], outputFile: "own.out" } };\n'
    run = npm_test(suite, runner, PASSES, script, **{"vitest.config.mjs": config})
    assert (run.code, run.statuses) == (0, PASSED)
    assert "ok" in (suite.path / "web/own.out").read_text()


@pytest.mark.parametrize(
    ("runner", "script", "start"),
    [
        ("jest", "{}", "jest.retryTimes(1);"),
        ("vitest", "{} --retry 1", ""),
        ("mocha", "{} --retries 1", ""),
    ],
)
def test_a_retry_that_passes_is_passed(suite, runner, script, start):
    assert npm_test(suite, runner, start + FLAKY, script).statuses == PASSED


@pytest.mark.parametrize("options", ["--parallel --jobs 2", "--expose-gc"])
def test_mocha_in_other_processes(suite, options):
    assert npm_test(suite, "mocha", KINDS, f"{{}} {options}").statuses == STATUSES


def test_a_script_of_two_commands_reports_both(suite):
    run = npm_test(suite, "jest", PASSES, "{} && node b.js", **{"b.js": NODE_IMPORTS + PASSES})
    assert run.statuses == PASSED | {"web/b.js::ok": "passed"}


def test_a_filter_that_matches_nothing_passes_no_test(suite):
    run = npm_test(suite, "jest", PASSES, "{} -t other")
    assert (run.code, run.statuses) == (0, {"web/a.test.js::ok": "skipped"})


def test_a_todo_that_fails_is_skipped(suite):
    run = npm_test(suite, "node", 'it("ok", { todo: true }, () => { throw new Error(); });\n')
    assert (run.code, run.statuses) == (0, {"web/a.test.js::ok": "skipped"})


def test_a_script_that_runs_no_test_is_unknown(suite):
    run = npm_test(suite, "node", PASSES, "node -e 1")
    assert (run.code, run.results) == (0, None)


def test_a_script_under_the_permission_model_stays_green(suite):
    run = npm_test(
        suite, "node", PASSES, "node --permission -e 1 || node --experimental-permission -e 1"
    )
    assert (run.code, run.results) == (0, None)


@pytest.mark.parametrize("runner", COMMANDS)
def test_only_the_chosen_file_runs(suite, runner):
    suite.only = Selection(paths=["web/a.test.js"])
    other = NODE_IMPORTS * (runner == "node") + PASSES
    assert npm_test(suite, runner, PASSES, **{"b.test.js": other}).statuses == PASSED


@pytest.mark.parametrize("runner", ["jest", "vitest", "mocha"])
def test_only_the_tests_that_are_chosen_by_name_run(suite, runner):
    suite.only = Selection(tests=["web/a.test.js::grp > ok (1)"])
    statuses = npm_test(suite, runner, KINDS).statuses
    assert {test for test, status in statuses.items() if status != "skipped"} == {
        "web/a.test.js::grp > ok (1)"
    }
