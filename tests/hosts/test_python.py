"""Findings point at the user's Python line. The interpreter under test is HOSTS_PYTHON."""

import os
import signal
import subprocess
import sys

import pytest

from harness import EXAMPLES, PACKAGE, TESTS, place, places

PYTHON = os.environ.get("HOSTS_PYTHON", sys.executable)
PROGRAM = TESTS / "hosts/python/program.py"
TENSORS = TESTS / "hosts/python/tensors.py"
EXAMPLE = EXAMPLES / "python/bad_grid.py"
KNOWN = subprocess.call([PYTHON, "-c", "import sys; sys.exit(not (3, 10) <= sys.version_info < (3, 15))"]) == 0

pytestmark = [pytest.mark.simulator, pytest.mark.unsanitized]
OTHER_VERSIONS = "written for other versions of Python, and run with each of those that is installed"
known_version = pytest.mark.skipif(not KNOWN, reason=OTHER_VERSIONS)


@known_version
@pytest.mark.parametrize("load", ["run", "preload"])
def test_the_example(watch, load):
    outcome = watch([PYTHON, EXAMPLE], load)
    finding = outcome.assert_finds("launch-grid", place(EXAMPLE, "cuLaunchKernel"))
    assert place(EXAMPLE, "rows=100_000") in places(finding["stack"])
    assert outcome.stdout == "synchronised: 0\n"


@known_version
def test_a_correct_program_draws_nothing(watch):
    outcome = watch([PYTHON, PROGRAM, "correct"])
    outcome.assert_quiet()
    assert "cannot be read" not in str(outcome.report["findings"])


@known_version
def test_a_fault_is_blamed_on_its_own_line(watch):
    watch([PYTHON, PROGRAM, "fault"]).assert_finds("kernel-fault", place(PROGRAM, "the guilty launch"))


@known_version
def test_the_line_of_cxx_that_called_python_counts_too(watch):
    outcome = watch([PYTHON, PROGRAM, "embedded", os.environ["HOST_PROBE"]])
    (finding,) = outcome.findings("error")
    assert place(TESTS / "hosts/stacks/probe.cpp", "the second call of Python") in places(finding["stack"])


@known_version
def test_a_leak_on_another_thread(watch):
    finding = watch([PYTHON, PROGRAM, "leak"]).assert_finds("leak", place(PROGRAM, "never freed"))
    assert "größe" in [frame["function"].split(".")[-1] for frame in finding["stack"]]


@known_version
def test_exit_while_a_daemon_thread_launches(watch):
    watch([PYTHON, PROGRAM, "daemon"], "preload").assert_quiet()


@known_version
@pytest.mark.parametrize(
    "case, line, keeper",
    [
        ("in_a_list", "kept in a list", "the list `recorded`, a global of tensors.py"),
        ("in_an_attribute", "kept in an attribute", "the list `trainer.history['outputs']`, a global of tensors.py"),
        ("through_a_graph", "kept by autograd", "the Tensor `total`, a global of tensors.py"),
    ],
)
def test_tensors_that_pile_up_have_their_line_and_keeper(watch, case, line, keeper):
    outcome = watch([PYTHON, TENSORS, case])
    details = outcome.assert_finds("growth", place(TENSORS, line))["details"]
    assert (outcome.status, details["bytes_per_repeat"], details["kept_by"]) == (0, 4 << 20, keeper)


@known_version
def test_a_pool_that_a_leak_has_filled(watch):
    (finding,) = watch([PYTHON, TENSORS, "until_the_pool_is_full"]).findings("error")
    assert (finding["rule"], finding["details"]["verdict"]) == ("out-of-memory", "leak")
    assert "`outputs`, a local variable of until_the_pool_is_full" in finding["details"]["kept_by"]
    assert "smaller batch" not in finding["hint"]


@known_version
def test_what_each_layer_keeps_for_one_step_is_no_growth(watch):
    outcome = watch([PYTHON, TENSORS, "one_pass_of_many_layers"])
    outcome.assert_quiet()
    assert outcome.contexts[0]["tensors"]["peak_bytes"] == 400 << 20


@known_version
def test_ctrl_c_still_ends_the_program_by_its_signal(watch):
    assert watch([PYTHON, TENSORS, "interrupted"], "preload").returncode == -signal.SIGINT


@known_version
def test_pools_off_leaves_tensors_alone(watch):
    outcome = watch([PYTHON, TENSORS, "in_a_list"], options=("--pools", "off"))
    outcome.assert_quiet()
    assert "tensors" not in outcome.contexts[0]


@pytest.mark.skipif(KNOWN, reason=OTHER_VERSIONS)
def test_an_unknown_version_falls_back_to_native_frames_and_says_so(watch):
    outcome = watch([PYTHON, EXAMPLE])
    (finding,) = outcome.alarms
    assert finding["rule"] == "launch-grid"
    assert finding["stack"]
    assert EXAMPLE.name not in dict(places(finding["stack"]))
    assert "stacks show native frames only" in outcome.stderr


def test_a_threads_name_and_the_modules_scopes(watch, execute):
    variables = {"PYTHONPATH": PACKAGE}
    outcome = watch([PYTHON, PROGRAM, "scopes"], variables=variables)
    is_named = KNOWN and subprocess.call([PYTHON, "-c", "import sys; sys.exit('t' in sys.abiflags)"]) == 0
    assert {finding["rule"]: finding["scope"] for finding in outcome.alarms} == {
        "launch-grid": "thread a loader with a long name > step 1" if is_named else "step 1",
        "launch-block": "thread wörker" if is_named else "",
        "invalid-free": "",
    }
    assert outcome.stdout == "3 1\n"
    assert execute([PYTHON, PROGRAM, "scopes"], variables, status=0).stdout == "0 0\n"


@known_version
@pytest.mark.parametrize("steps", [1, 3])
def test_autograds_threads_borrow_the_scope_that_called_backward(watch, steps):
    (finding,) = watch([PYTHON, PROGRAM, "backward"], variables={"PYTHONPATH": PACKAGE, "STEPS": steps}).alarms
    assert finding["scope"] == f"step {steps - 1} > node"


@known_version
def test_growth_has_the_scope_in_which_it_last_grew(watch):
    code = "import cudawatch, torch\nwith cudawatch.scope('loop'): kept = [torch.Tensor() for _ in range(100)]"
    variables = {"PYTHONPATH": f"{PACKAGE}:{PROGRAM.parent / 'site-packages'}"}
    (finding,) = watch([PYTHON, "-c", code], variables=variables).findings("growth")
    assert finding["scope"] == "loop"
