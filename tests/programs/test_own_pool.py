"""Allocators that describe themselves through NVTX's memory extension, built with NVIDIA's own headers."""

import pytest

from harness import EXAMPLES, MIB, marked_line, place, program, settings
from programs.build import has_nvtx

pytestmark = pytest.mark.skipif(not has_nvtx(settings.nvcc), reason="the toolkit lacks nvtx3/nvToolsExtMem.h")
EACH_LOAD = pytest.mark.parametrize("load", ["run", "preload"])
VARIABLE = "NVTX_INJECTION64_PATH"


def case(*words):
    return program("own-pools", *words)


def site_at(marker):
    return "{}:{} in ".format(*marked_line("own_pools.cu", marker))


def totals(outcome):
    """The number of suballocations, and their MiB at the peak and at the end; None if no pool was followed."""
    assert outcome.stdout.endswith("done\n")
    (context,) = outcome.contexts
    pool = context.get("tensors")
    return pool and (pool["count"], pool["peak_bytes"] / MIB, pool["live_bytes"] / MIB)


def of_suballocations(outcome):
    return [finding for finding in outcome.alarms if finding["topic"] == "suballocations"]


@pytest.mark.parametrize("load", ["run", "preload", "inject"])
def test_the_example_leaks_at_the_line_that_called_the_allocator(watch, load):
    name, line = place(EXAMPLES / "own_pool.cu", "never released")
    outcome = watch(program("own-pool-example"), load)
    finding = outcome.assert_finds("growth", (name, line))
    assert finding["message"] == "one line keeps a suballocation of 4 MiB each step: 40 so far, 160 MiB"
    assert finding["site"].startswith(f"{name}:{line} in step")
    assert finding["site"].endswith("via Pool::allocate")
    assert finding["notes"] == []
    outcome.assert_totals(allocations=1, peak_bytes=256 * MIB, live_bytes=0)


def test_each_line_that_leaks_is_a_finding(watch):
    outcome = watch(case("two_lines_leak"))
    first, second = sorted(of_suballocations(outcome), key=lambda finding: finding["details"]["bytes"])
    assert (first["rule"], first["message"]) == ("leak", "1 MiB in 1 suballocation was never given back to its pool")
    assert first["site"].startswith(site_at("first leak"))
    assert second["site"].startswith(site_at("second leak"))
    assert totals(outcome) == (3, 7, 3)
    assert of_suballocations(watch(case("two_lines_leak", "fixed"))) == []


def test_a_ci_annotation_goes_on_the_line_that_called_the_allocator(watch, cudawatch):
    folder = watch(program("own-pool-example")).folder
    printed = cudawatch("report", folder, "--format", "github", "--source-root", EXAMPLES.parent).stdout
    assert "file=examples/{},line={}::".format(*place(EXAMPLES / "own_pool.cu", "never released")) in printed


def test_an_arena_grows_unless_it_is_reset(watch):
    watch(case("resets_each_step")).assert_finds("growth", marked_line("own_pools.cu", "growth"))
    outcome = watch(case("resets_each_step", "fixed"))
    outcome.assert_quiet()
    assert totals(outcome) == (50, 4, 0)


@pytest.mark.parametrize(
    "words, expected",
    [
        ("goes_by_handles", (3, 7, 2)),
        ("ends_an_arena reset", (4, 7, 1)),
        ("ends_an_arena unregister", (4, 7, 1)),
        ("ends_an_arena free", (4, 7, 1)),
        ("ends_an_arena reset-process", (4, 7, 0)),
        ("ends_an_arena reset-device", (4, 7, 0)),
        ("nests_arenas", (5, 9, 3)),
        ("maps_as_it_grows", (3, 6, 4)),
        ("divides_a_tensor", (1, 16, 16)),
        ("describes_no_suballocation", None),
    ],
)
def test_totals_follow_what_the_allocator_says(watch, words, expected):
    assert totals(watch(case(*words.split()))) == expected


def test_a_resized_region_keeps_its_line(watch):
    outcome = watch(case("resizes"))
    assert totals(outcome) == (1, 8, 3)
    (finding,) = of_suballocations(outcome)
    assert finding["site"].startswith(site_at("resized"))


def test_threads_share_the_counts(watch):
    count, _, live = totals(watch(case("shares_between_threads")))
    assert (count, live) == (4004, 4)


@pytest.mark.simulator
def test_a_region_counts_on_the_device_that_holds_it(watch):
    outcome = watch(case("uses_another_device"), variables={"CUDASIM_DEVICES": 2})
    assert {context["device"]: "tensors" in context for context in outcome.contexts} == {0: False, 1: True}


@pytest.mark.parametrize("options", [(), ("--guard", "after")])
def test_a_faulting_kernels_argument_is_its_suballocation(watch, options):
    outcome = watch(case("faults"), options=options)
    finding = outcome.assert_finds("kernel-fault", marked_line("own_pools.cu", "kernel-fault"))
    assert "256 bytes into a suballocation of 2 MiB" in str(finding["notes"])
    (allocated,) = [related for related in finding["related"] if related["label"] == "argument 1 was allocated"]
    assert allocated["site"].startswith(site_at("argument"))


def test_a_graph_must_not_outlive_its_suballocation(watch):
    outcome = watch(case("replays_a_graph"))
    finding = outcome.assert_finds("use-after-free", marked_line("own_pools.cu", "use-after-free"))
    sites = {related["label"]: related["site"] for related in finding["related"]}
    assert sites["the suballocation was allocated"].startswith(site_at("captured"))
    assert sites["the suballocation was freed"].startswith(site_at("given back"))
    watch(case("replays_a_graph", "fixed")).assert_quiet()


@EACH_LOAD
@pytest.mark.parametrize("when", ["", "early"])
def test_other_nvtx_calls_answer_as_they_do_with_no_tool(watch, execute, load, when):
    outcome = watch(case("annotates", when), load)
    assert outcome.stdout == execute(case("annotates", when)).stdout
    assert totals(outcome) == (1, 1, 0)


@EACH_LOAD
@pytest.mark.parametrize("asked_by", ["environment", "program"])
def test_a_profiler_keeps_nvtx(watch, load, asked_by):
    tool = settings.programs / "libnvtx-tool.so"
    if asked_by == "program":
        outcome = watch(case("annotates", tool), load)
    else:
        outcome = watch(case("annotates"), load, variables={VARIABLE: tool})
    assert "tool: range step\n" in outcome.stdout
    assert "tool: heap\n" in outcome.stdout
    assert totals(outcome) is None
    outcome.assert_quiet()


def test_the_variable_reaches_an_allocator_that_speaks_before_cuda_starts(watch):
    assert totals(watch(case("starts_with_a_host_arena"), variables={VARIABLE: settings.library})) == (1, 1, 1)


@EACH_LOAD
def test_pools_off_leaves_nvtx_alone(watch, load):
    off = ("--pools", "off")
    assert watch(case("prints_the_tool"), load).stdout == f"{settings.library}\ndone\n"
    assert watch(case("prints_the_tool"), load, off).stdout == "none\ndone\n"
    assert totals(watch(case("starts_with_a_host_arena"), load, off, {VARIABLE: settings.library})) is None
