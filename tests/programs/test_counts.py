"""What the report says of each context, kernel and call site in correct programs."""

from collections import Counter

import pytest

from harness import MIB, program

each_source = pytest.mark.parametrize(
    "source", [("run",), ("inject",), ("run", ("--cupti", "off"))], ids=["run", "injected", "without cupti"]
)


def contexts_of(outcome):
    return sorted((c["peak_bytes"] // MIB, c["launches"], c["device"], c["state"]) for c in outcome.contexts)


@pytest.mark.parametrize("case", ["three_lives_of_the_primary_context", "three_created_contexts"])
def test_contexts_count_apart(watch, case):
    assert contexts_of(watch(program("cases", case))) == [(n, n, 0, "destroyed") for n in (1, 2, 3)]


@pytest.mark.simulator
def test_devices_count_apart(watch):
    outcome = watch(program("cases", "three_devices"), variables={"CUDASIM_DEVICES": 3})
    assert contexts_of(outcome) == [(n, n, n - 1, "live") for n in (1, 2, 3)]


@each_source
def test_kinds_of_allocation(watch, source):
    outcome = watch(program("cases", "every_kind_of_allocation"), *source)
    counts = Counter()
    for site in outcome.contexts[0]["sites"]:
        counts[site["kind"]] += site["count"]
        if site["kind"] != "context":
            assert ("counting.cu" if site["kind"] != "plain" else "kernels.h") in site["site"]
    expected = {"plain": 1, "pitched": 2, "managed": 1, "stream-ordered": 2, "virtual": 1, "array": 3, "pinned": 2}
    assert {kind: counts[kind] for kind in expected} == expected
    outcome.assert_totals(frees=12, live_bytes=0, pinned_bytes=0, peak_pinned_bytes=MIB)


@each_source
def test_launch_configurations(watch, source):
    (context,) = watch(program("cases", "every_style_of_launch"), *source).contexts
    assert sorted(
        (kernel["name"], c["style"], c["grid"], c["block"], c["shared_bytes"], c["launches"])
        for kernel in context["kernels"]
        for c in kernel["configurations"]
    ) == [
        ("nothing", "graph", [15, 1, 1], [32, 1, 1], 0, 4),
        ("step", "cooperative", [12, 1, 1], [32, 1, 1], 0, 1),
        ("step", "extended", [13, 1, 1], [32, 1, 1], 0, 2),
        ("step", "graph", [14, 1, 1], [32, 1, 1], 0, 4),
        ("step", "plain", [2, 3, 4], [5, 6, 7], 128, 3),
        ("step", "plain", [11, 1, 1], [32, 1, 1], 0, 1),
    ]
    assert {k["name"]: k["launches"] for k in context["kernels"]} == {"step": 11, "nothing": 4}
    assert context["graph_launches"] == 4


@pytest.mark.alone
@pytest.mark.parametrize("size", [MIB // 4, MIB + 1, 3 * MIB])
def test_backing_bytes_are_what_the_device_lost(watch, size):
    outcome = watch(program("cases", "half_freed", size))
    lost, (context,) = outcome.number_after("lost"), outcome.contexts
    assert context["live_bytes"] == 256 * size
    assert context["backing_bytes"] == pytest.approx(lost, rel=0.01, abs=2 * MIB)
    parts = [context["at_end"][f"{part}_bytes"] for part in ("live", "rounding", "part_empty", "idle_pool")]
    assert sum(parts) == context["backing_bytes"]
