import json
import re
import sys
from pathlib import Path

import pytest
from support.toolchains import PRIVATE
from support.world import missing_tool, required

from agent_queue.core.model.report import Selection
from agent_queue.system import borrowed_python

pytestmark = pytest.mark.toolchain

PYTHON = sys.executable
PYTEST = f"{PYTHON} -m pytest"
RUNNERS = PRIVATE / "runners-python/bin"
PASSES = "def test_ok(): pass\n"
FAILS = "def test_bad(): assert 1 == 2\n"
KINDS = """import pytest
class TestK:
    @pytest.mark.parametrize("text", ["a b", "c::d.e"])
    def test_p(self, text): pass
def test_bad(): assert 1 == 2, "long " * 1000
@pytest.mark.skip
def test_skipped(): pass
@pytest.mark.xfail
def test_expected(): assert False
@pytest.fixture
def leaky():
    yield
    raise OSError("no teardown")
def test_teardown(leaky): pass
def test_parts(subtests):
    with subtests.test(): assert False
    with subtests.test(): pass
"""
CASES = '''import unittest
class T(unittest.TestCase):
    def test_ok(self):
        """This moves the verdict to another line."""
    def test_bad(self): self.assertEqual(1, 2)
    def test_parts(self):
        for number in (0, 1):
            with self.subTest(number): self.assertTrue(number)
    @unittest.skip("later")
    def test_skipped(self): pass
    @unittest.expectedFailure
    def test_expected(self): self.fail()
class U(unittest.TestCase):
    @classmethod
    def setUpClass(cls): raise OSError("no database")
    def test_never(self): pass
'''
CASE_STATUSES = {
    "app/test_u.py::T::test_ok": "passed",
    "app/test_u.py::T::test_bad": "failed",
    "app/test_u.py::T::test_parts": "failed",
    "app/test_u.py::T::test_skipped": "skipped",
    "app/test_u.py::T::test_expected": "skipped",
    "app/test_u.py::U::setUpClass": "failed",
}


def runner(name):
    if not (RUNNERS / "tox").exists():
        missing_tool("the test runners are missing: run scripts/install-test-toolchains")
    return required(name, RUNNERS)


@pytest.mark.parametrize("options", ["", "-n 2"])
def test_pytest_gives_each_test_an_id_from_the_top(suite, options):
    suite.write({"api/pytest.ini": "", "api/test_a.py": KINDS})
    run = suite.collect(f"cd api && {PYTEST} {options}")
    assert run.statuses == {
        "api/test_a.py::TestK::test_p[a b]": "passed",
        "api/test_a.py::TestK::test_p[c::d.e]": "passed",
        "api/test_a.py::test_bad": "failed",
        "api/test_a.py::test_skipped": "skipped",
        "api/test_a.py::test_expected": "skipped",
        "api/test_a.py::test_teardown": "failed",
        "api/test_a.py::test_parts": "failed",
    }
    assert "no teardown" in run.results["api/test_a.py::test_teardown"].message
    assert 900 < len(run.results["api/test_a.py::test_bad"].message) <= 1000


@pytest.mark.parametrize(
    ("name", "options"), [("test_a.py", ""), ("test_a.py", "-n 1"), ("conftest.py", "")]
)
def test_a_file_that_pytest_cannot_import_is_not_loaded(suite, name, options):
    suite.write({name: "from os import new_name\n"})
    run = suite.collect(f"{PYTEST} {options}")
    assert run.statuses == {name: "not_loaded"}
    assert "new_name" in run.results[name].message


def test_a_pytest_that_a_test_starts_shares_no_folder_with_other_runs(suite, temporary_folder):
    suite.write({"test_a.py": "def test_where(tmp_path): print(tmp_path)\n"})
    assert f"{temporary_folder}/pytest-of-" in suite.plain(f"{PYTEST} -s").output


def test_pytest_keeps_its_output_and_its_own_report(suite):
    suite.write(
        {"pytest.ini": "[pytest]\naddopts = --junitxml=own.xml -W error\n", "test_a.py": PASSES}
    )
    run = suite.collect(PYTEST)
    assert "test_ok" in (suite.path / "own.xml").read_text()
    assert re.sub(r"=* 1 passed.*", "", run.output) == re.sub(
        r"=* 1 passed.*", "", suite.plain(PYTEST).output
    )


def test_runners_that_a_test_starts_add_nothing_and_see_nothing_of_ours(suite):
    outer = """import os, subprocess, sys, unittest
def test_outer(pytester):
    assert os.environ["PYTHONPATH"] == "/theirs" and "NODE_OPTIONS" not in os.environ
    assert "reports " not in os.environ["PATH"] + "".join(sys.path)
    pytester.makepyfile("def test_inner(): assert False")
    pytester.runpytest_inprocess().assert_outcomes(failed=1)
    pytester.runpytest_subprocess().assert_outcomes(failed=1)
    assert unittest.TextTestRunner().run(unittest.TestSuite([unittest.FunctionTestCase(lambda: 1 / 0)])).errors
"""
    suite.write({"test_a.py": outer})
    suite.environment["PYTHONPATH"] = "/theirs"
    assert suite.collect(f"{PYTEST} -p pytester").statuses == {"test_a.py::test_outer": "passed"}


@pytest.mark.parametrize("command", ["{0} --reruns 1", "{0} || {0} --lf"])
def test_a_retry_that_passes_is_passed(suite, command):
    suite.write(
        {
            "test_a.py": "import os\ndef test_flaky(): assert os.path.exists('seen') or os.mkdir('seen')\n"
        }
    )
    assert suite.collect(command.format(runner("pytest"))).statuses == {
        "test_a.py::test_flaky": "passed"
    }


def test_a_pass_on_another_python_is_no_retry(suite):
    suite.write({"test_a.py": f"import sys\ndef test_a(): assert sys.prefix != {sys.prefix!r}\n"})
    assert suite.collect(f"{PYTEST}; {runner('pytest')}").statuses == {
        "test_a.py::test_a": "failed"
    }


def test_a_filter_that_matches_nothing_gives_an_empty_report(suite):
    suite.write({"test_a.py": PASSES})
    assert suite.collect(f"{PYTEST} -k other").results == {}


@pytest.mark.parametrize(
    "command",
    ["true", f"{PYTEST} --collect-only", f"{PYTHON} -I -m pytest", f"PYTHONPATH=. {PYTEST}"],
)
def test_with_no_report_the_result_is_unknown_and_the_command_is_green(suite, command):
    suite.write({"test_a.py": PASSES})
    run = suite.collect(command)
    assert (run.code, run.results) == (0, None)


def test_a_journal_that_cannot_be_written_fails_no_test(suite):
    suite.write({"test_a.py": PASSES})
    run = suite.collect(f'rm -r "$PYTHONPATH/../results" && {PYTEST}')
    assert (run.code, run.results) == (0, None)


def test_the_redirect_and_the_projects_own_sitecustomize_still_run(suite, tmp_path):
    check = "import sys\ndef test_a(): assert sys.customized == 1 and {!r} in sys.path\n"
    own = "import sys\nsys.customized = getattr(sys, 'customized', 0) + 1\n"
    suite.write({"own/sitecustomize.py": own, "test_a.py": check.format(str(suite.path / "src"))})
    hook = borrowed_python.write_hook(tmp_path / "hook", suite.path, [tmp_path / "checkout"], None)
    suite.environment["PYTHONPATH"] = f"{hook}:{suite.path}/own:{tmp_path}/checkout/src"
    assert suite.collect(PYTEST).statuses == {"test_a.py::test_a": "passed"}


@pytest.mark.parametrize("options", ["", "discover -s app"])
def test_unittest(suite, options):
    suite.write(
        {
            "app/__init__.py": "",
            "app/test_u.py": CASES,
            "app/test_new.py": "from os import new_name\n",
        }
    )
    run = suite.collect(f"{PYTHON} -m unittest {options}")
    assert run.statuses == CASE_STATUSES | {"app/test_new.py": "not_loaded"}
    assert run.results["app/test_u.py::T::test_bad"].message == "AssertionError: 1 != 2"


def test_a_unittest_module_that_copies_the_environment_on_import_passes_no_hook_on(suite):
    outer = """import os, subprocess, sys, unittest
ENV = dict(os.environ)
class T(unittest.TestCase):
    def test_outer(self): assert subprocess.call([sys.executable, "-m", "pytest", "fixture.py"], env=ENV) == 1
"""
    suite.write({"test_a.py": outer, "fixture.py": FAILS})
    for options in ("", "test_a"):
        assert suite.collect(f"{PYTHON} -m unittest {options}").statuses == {
            "test_a.py::T::test_outer": "passed"
        }


@pytest.mark.parametrize("options", ["", "--parallel 2"])
def test_django(suite, options):
    cases = CASES.replace("unittest.TestCase", "SimpleTestCase")
    files = {
        "app/__init__.py": "",
        "app/test_u.py": f"from django.test import SimpleTestCase\n{cases}",
    }
    suite.write(files | {"settings.py": "SECRET_KEY = 'made up'\n"})
    run = suite.collect(f"{runner('python')} -m django test --settings settings {options}")
    assert run.statuses == CASE_STATUSES, run.output


TOX = {
    "tox.ini": "[testenv]\npackage = skip\nallowlist_externals = *\nset_env = PYTHONPATH = src\ncommands = {line}\n",
    "pyproject.toml": "[tool.tox.env_run_base]\npackage = 'skip'\nallowlist_externals = ['*']\ncommands = [{words}]\n",
}


@pytest.mark.parametrize("name", TOX)
def test_behind_tox(suite, name):
    suite.write(
        {name: TOX[name].format(line=PYTEST, words=json.dumps(PYTEST.split())), "test_a.py": PASSES}
    )
    run = suite.collect(f"VIRTUALENV_NO_SEED=1 VIRTUALENV_NO_PERIODIC_UPDATE=1 {runner('tox')}")
    assert (run.code, run.statuses) == (0, {"test_a.py::test_ok": "passed"})


def test_behind_nox_make_and_uv(suite):
    noxfile = f"import nox\n@nox.session(python=False)\ndef tests(session): session.run(*{PYTEST.split()})\n"
    suite.write(
        {"noxfile.py": noxfile, "Makefile": f"test:\n\t{runner('nox')}\n", "test_a.py": PASSES}
    )
    suite.link(required("make"), required("uv", PRIVATE / "python/bin"))
    run = suite.collect(
        f"uv run --offline --no-project --python {Path(PYTHON).resolve()} make test"
    )
    assert run.statuses == {"test_a.py::test_ok": "passed"}


def test_a_command_that_replaces_pythonpath_still_reports(suite):
    suite.write(
        {"test_a.py": "import os\ndef test_a(): assert os.environ['PYTHONPATH'] == 'src'\n"}
    )
    suite.link(runner("pytest"))
    assert suite.collect("PYTHONPATH=src pytest").statuses == {"test_a.py::test_a": "passed"}


@pytest.mark.parametrize("module", ["pytest", "unittest"])
def test_coverage_does_not_count_our_hooks(suite, module):
    suite.write(
        {"test_a.py": "import unittest\nclass T(unittest.TestCase):\n    def test_a(self): pass\n"}
    )
    run = suite.collect(
        f"{runner('coverage')} run -m {module} && {runner('coverage')} report --fail-under 100"
    )
    assert (run.code, run.statuses) == (0, {"test_a.py::T::test_a": "passed"}), run.output


@pytest.mark.parametrize("runner", ["pytest -x", "unittest"])
def test_only_the_chosen_files_run_and_all_of_them(suite, runner):
    test = "import unittest\nclass T(unittest.TestCase):\n    def test(self): pass\n"
    suite.write({"test_a.py": "import new_name\n", "test_b.py": test, "test_c.py": test})
    suite.only = Selection(paths=["test_a.py", "test_b.py"])
    run = suite.collect(f"{sys.executable} -m {runner}")
    assert run.statuses == {"test_a.py": "not_loaded", "test_b.py::T::test": "passed"}


@pytest.mark.parametrize("runner", ["pytest", "pytest -n 2", "unittest"])
def test_only_the_tests_that_are_chosen_by_name_run(suite, runner):
    tests = "import unittest\nclass T(unittest.TestCase):\n    def test_a(self): pass\n    def test_ab(self): pass\n"
    suite.write({"test_a.py": tests, "test_b.py": tests, "test_c.py": tests})
    suite.only = Selection(tests=["test_a.py::T::test_a", "test_a.py::T::test_gone", "test_b.py"])
    run = suite.collect(f"{PYTHON} -m {runner}")
    assert set(run.statuses) == {
        "test_a.py::T::test_a",
        "test_b.py::T::test_a",
        "test_b.py::T::test_ab",
    }


@pytest.mark.parametrize("runner", ["pytest", "unittest"])
def test_a_test_that_never_finishes_has_failed(suite, runner):
    tests = "import os, unittest\nclass T(unittest.TestCase):\n    def test_a(self): pass\n"
    suite.write({"test_a.py": tests + "    def test_b(self): os._exit(1)\n"})
    run = suite.collect(f"{PYTHON} -m {runner}")
    assert run.statuses == {"test_a.py::T::test_a": "passed", "test_a.py::T::test_b": "failed"}
