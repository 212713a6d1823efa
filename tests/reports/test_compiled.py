import re
import sys

import pytest
from support.toolchains import prepared
from support.world import required

from agent_queue.core.model.report import Selection

pytestmark = pytest.mark.toolchain

GO_TESTS = """package calc

import ("fmt"; "testing")

func TestOk(t *testing.T) { t.Log("quiet") }
func TestLater(t *testing.T) { t.Skip() }
func TestSub(t *testing.T) {
    t.Run("a b", func(t *testing.T) { t.Error("<1> is not \\"2\\" é") })
    t.Run("c", func(t *testing.T) { fmt.Println("printed") })
}
"""
RUST_TESTS = """#[test] fn adds() { assert_eq!(1, 2); }
#[test] #[ignore] fn later() {}
#[test] #[should_panic] fn panics() { panic!() }
"""
DOCUMENTED = "/// ```\n/// assert!(true);\n/// ```\n///\n/// ```\n/// assert!(false);\n/// ```\n"
JAVA_TESTS = """public class MoreTest {
    @org.junit.Test public void fails() { org.junit.Assert.fail("one is not two"); }
    @org.junit.Test @org.junit.Ignore public void later() {}
}
"""
FAILING_FIXTURE = {"fixture.py": "def test_inner(): assert False\n"}


def without_times(output):
    return re.sub(r"\d+\.\d+s|\(cached\)", "", output)


@pytest.fixture
def go(suite, tmp_path_factory):
    # The tests share a cache, since a newer Go compiles its standard library into an empty one.
    suite.environment |= prepared("go", suite.path) | {
        "GOCACHE": str(tmp_path_factory.getbasetemp() / "go-cache")
    }
    suite.link(required("awk"), required("tee"))
    return suite


@pytest.fixture
def cargo(suite):
    suite.environment |= prepared("cargo-workspace", suite.path)
    return suite


def test_go_reports_each_test_and_prints_the_lines_of_a_plain_run(go):
    go.write({"calc/calc_test.go": GO_TESTS})
    run, plain = go.collect("go test . ./calc"), go.plain("go test . ./calc")
    assert run.statuses == {
        "example.com/calc::TestOk": "passed",
        "example.com/calc::TestLater": "skipped",
        "example.com/calc::TestSub": "failed",
        "example.com/calc::TestSub/a_b": "failed",
        "example.com/calc::TestSub/c": "passed",
    }
    assert '<1> is not "2" é' in run.results["example.com/calc::TestSub/a_b"].message
    assert run.code == plain.code == 1
    assert sorted(without_times(run.output).split()) == sorted(without_times(plain.output).split())


@pytest.mark.parametrize(
    "command", ["go test ./calc", "go test -v -cover ./calc", "cd calc && go test -run Add"]
)
def test_a_green_go_run_prints_what_it_would_without_us(go, command):
    run = go.collect(command)
    assert (run.code, run.statuses) == (0, {"example.com/calc::TestAdd": "passed"})
    assert without_times(run.output) == without_times(go.plain(command).output)


def test_go_keeps_its_cache_and_the_runners_that_its_tests_start_add_nothing(go):
    start = f'exec.Command("env", "{sys.executable}", "-m", "pytest", "-p", "no:cacheprovider", "../fixture.py").Run()'
    outer = f"func TestOuter(t *testing.T) {{ if {start} == nil {{ t.Fail() }} }}\n"
    go.write(
        FAILING_FIXTURE
        | {"calc/calc_test.go": f'package calc\nimport ("os/exec"; "testing")\n{outer}'}
    )
    first, second = go.collect("go test ./calc"), go.collect("go test ./calc")
    assert first.statuses == second.statuses == {"example.com/calc::TestOuter": "passed"}
    assert "(cached)" in second.output


def test_a_go_package_that_does_not_compile_is_not_loaded(go):
    go.write({"calc/new_test.go": "package calc\n\nvar _ = NewName\n"})
    run = go.collect("go test ./calc")
    assert run.code and run.statuses == {"example.com/calc": "not_loaded"}
    assert "NewName" in run.results["example.com/calc"].message and "NewName" in run.output


def test_a_go_test_that_ends_the_process_has_failed(go):
    tests = "func TestWaits(t *testing.T) { t.Parallel() }\nfunc TestA(*testing.T) { os.Exit(3) }\n"
    go.write({"calc/calc_test.go": f'package calc\nimport ("os"; "testing")\n{tests}'})
    assert go.collect("go test ./calc").statuses == {"example.com/calc::TestA": "failed"}


def test_other_go_commands_and_a_projects_own_json_are_left_alone(go):
    run = go.collect('go test -json ./calc | grep -c \'"Action":"pass"\'')
    assert (run.output, run.statuses) == ("2\n", {"example.com/calc::TestAdd": "passed"})
    go.write({"calc/bad.go": "package calc\n\nfunc Same(a int) { a = a }\n"})
    run = go.collect("go list . && go vet ./calc")
    assert run.code and run.results is None and run.output.startswith("example.com/app\n")


def test_cargo_tells_binaries_apart_and_gives_doctests_no_line_number(cargo):
    source = (cargo.path / "calc/src/lib.rs").read_text()
    cargo.write({"tests/add.rs": RUST_TESTS, "calc/src/lib.rs": DOCUMENTED + source})
    run = cargo.collect("cargo test --workspace --no-fail-fast")
    assert run.statuses == {
        "tests/add.rs::adds": "failed",
        "tests/add.rs::later": "skipped",
        "tests/add.rs::panics": "passed",
        "calc/tests/add.rs::adds": "passed",
        "calc/src/lib.rs::add (doctest 1)": "passed",
        "calc/src/lib.rs::add (doctest 2)": "failed",
    }
    assert "left: 1" in run.results["tests/add.rs::adds"].message
    assert cargo.collect("cd calc && cargo test --test add").statuses == {
        "calc/tests/add.rs::adds": "passed"
    }


def test_a_rust_file_that_does_not_compile_is_not_loaded(cargo):
    cargo.write({"calc/tests/add.rs": "use calc::new_name;\n"})
    assert cargo.collect("cargo test -p calc").statuses == {"calc/tests/add.rs": "not_loaded"}
    assert cargo.collect("cargo build -p calc --tests").results is None


def test_the_runners_that_a_rust_test_starts_add_nothing(cargo):
    outer = f"""use std::process::Command;
    #[test] #[ignore] fn inner() {{ panic!() }}
    #[test] fn outer() {{
        Command::new(std::env::current_exe().unwrap()).arg("--ignored").status().unwrap();
        Command::new("{sys.executable}").args(["-m", "pytest", "fixture.py"]).output().unwrap();
    }}"""
    cargo.write(FAILING_FIXTURE | {"tests/a.rs": outer})
    run = cargo.collect("cargo test -- --test-threads 1")
    assert run.statuses == {"tests/a.rs::inner": "skipped", "tests/a.rs::outer": "passed"}


def test_cargo_output_that_another_runners_test_prints_adds_nothing(cargo):
    cargo.write({"test_a.py": "import os\ndef test_a(): os.system('cargo test -p calc')\n"})
    run = cargo.collect(f"{sys.executable} -m pytest -s")
    assert "test adds ... ok" in run.output and run.statuses == {"test_a.py::test_a": "passed"}


def test_a_rust_test_that_ends_the_process_has_failed(cargo):
    cargo.write({"tests/a.rs": "#[test] fn aborts() { std::process::abort() }\n"})
    assert cargo.collect("cargo test -- --test-threads 1").statuses == {
        "tests/a.rs::aborts": "failed"
    }


@pytest.mark.parametrize(
    ("name", "command"), [("maven", "mvn -q test"), ("gradle", "gradle --no-daemon test")]
)
def test_the_jvm_builds_report_and_their_stale_files_do_not_count(suite, name, command):
    (suite.path / "api").mkdir()
    suite.environment |= prepared(name, suite.path / "api")
    suite.write({"api/src/test/java/MoreTest.java": JAVA_TESTS})
    run = suite.collect(f"cd api && {command}")
    assert run.statuses == {
        "api::CalcTest#adds": "passed",
        "api::MoreTest#fails": "failed",
        "api::MoreTest#later": "skipped",
    }
    assert "one is not two" in run.results["api::MoreTest#fails"].message
    assert suite.collect("true").results is None


def test_a_surefire_retry_is_passed_and_installed_packages_are_not_searched(suite):
    flaky = '<testsuite><testcase classname="C" name="m"><flakyFailure message="first"/></testcase></testsuite>'
    suite.write({"pom.xml": "", "node_modules/x/pom.xml": "", "made.xml": flaky})
    # The time is set ahead, since a copy may fall in the same tick of the clock as the start.
    write = "mkdir -p $r && cp made.xml $r/TEST-C.xml && touch -t 209901010000 $r/TEST-C.xml"
    run = suite.collect(
        f"for m in . node_modules/x; do r=$m/target/surefire-reports; {write}; done"
    )
    assert run.statuses == {"C#m": "passed"}


def test_a_missing_program_gets_no_shim(suite):
    assert suite.collect("command -v go cargo node mvn").output == ""


def test_go_runs_only_the_tests_of_the_chosen_file(go):
    test = 'package calc\nimport "testing"\nfunc Test%s(t *testing.T) {}\n'
    go.write({"calc/calc_test.go": test % "Other", "calc/new_test.go": test % "Chosen"})
    go.only = Selection(paths=["calc/new_test.go"])
    assert go.collect("go test -failfast ./... -run .").statuses == {
        "example.com/calc::TestChosen": "passed"
    }


def test_go_runs_only_the_subtests_that_are_chosen_by_name(go):
    go.link(required("grep"))
    go.write({"calc/calc_test.go": GO_TESTS})
    chosen = ["example.com/calc::TestSub", "example.com/calc::TestSub/a_b"]
    go.only = Selection(tests=[*chosen, "example.com/gone::TestSub/a_b"])
    assert go.collect("cd calc && go test ./...").statuses == dict.fromkeys(chosen, "failed")


def test_cargo_runs_only_the_tests_that_are_chosen_by_name(cargo):
    cargo.write({"tests/add.rs": RUST_TESTS})
    cargo.only = Selection(tests=["tests/add.rs::panics"])
    assert cargo.collect("cargo test --workspace").statuses == {"tests/add.rs::panics": "passed"}
