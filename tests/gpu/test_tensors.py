"""What cudawatch says of the tensors and arrays inside real frameworks' pools."""

import re

import pytest

from gpu.frameworks import ARRAYS, HERE, assert_stands_at, needs, python
from harness import EXAMPLES, MIB, place, places, settings, words_of

PROGRAMS = HERE / "tensor_programs.py"

pytestmark = [pytest.mark.gpu, needs("torch")]


@pytest.mark.parametrize("setting", ["backend:native", "expandable_segments:True", "backend:cudaMallocAsync"])
def test_the_total_is_pytorchs_own(watch, setting):
    outcome = watch(python(PROGRAMS, "totals", settings.tool), variables={"PYTORCH_CUDA_ALLOC_CONF": setting})
    outcome.assert_quiet()
    compared = re.findall(r"compared (\w+) (\d+) (\d+)", outcome.stdout)
    assert [moment for moment, _, _ in compared] == ["model", "training", "graph", "end"]
    assert [each for each in compared if each[1] != each[2]] == []


def test_a_leak_that_fills_the_card_is_blamed_on_its_own_line(watch):
    source = EXAMPLES / "python/kept_outputs.py"
    outcome = watch(python(source), options=("--memory-limit", "4g"))
    (failure,), (growth,) = outcome.findings("error"), outcome.findings("growth")
    assert failure["details"]["verdict"] == "leak"
    assert place(source, "history.append") in places(failure["related"][0]["stack"])
    assert_stands_at(growth, source, "history.append")
    assert growth["details"]["bytes_per_repeat"] == 32 * MIB
    assert "`history`" in growth["details"]["kept_by"]


def test_a_kept_autograd_graph_is_one_finding(watch):
    outcome = watch(python(PROGRAMS, "kept_losses"))
    finding = outcome.assert_finds("growth", place(PROGRAMS, "<- keeps its graph"))
    assert "`kept`" in finding["details"]["kept_by"]
    assert ".detach()" in finding["hint"]


@needs("transformers")
def test_the_op_and_the_layer_stand_beside_the_site(watch):
    outcome = watch(python(PROGRAMS, "kept_hidden_states"))
    finding = outcome.assert_finds("growth", place(PROGRAMS, "<- keeps a layer's output"))
    # The pool does not split a block for a small remainder.
    assert finding["details"]["bytes_per_repeat"] == pytest.approx(4 * MIB, rel=0.01)
    assert finding["details"]["allocations"] == 30
    assert re.search(r"by aten::add.*modeling_llama\.py:\d+", outcome.stderr)


@pytest.mark.parametrize(
    "name, verdict, remedy",
    [
        ("step_too_large", "too large for this card", "smaller batch"),
        ("fragmented_pool", "fragmentation", "expandable_segments"),
    ],
)
def test_the_verdict_fits_the_cause(watch, name, verdict, remedy):
    (finding,) = watch(python(PROGRAMS, name), options=("--memory-limit", "1g")).findings("error")
    assert finding["details"]["verdict"] == verdict
    assert remedy in finding["hint"]


def test_a_graph_that_replays_a_freed_tensor_draws_a_warning(watch):
    outcome = watch(python(PROGRAMS, "replay_after_free"))
    outcome.assert_alarms("use-after-free")
    (finding,) = outcome.findings("warning")
    related = {line for other in finding["related"] for line in places(other["stack"])}
    assert {place(PROGRAMS, "<- made before the capture"), place(PROGRAMS, "<- rebinds it")} <= related


def test_pytorchs_own_memory_tools_still_work(watch):
    outcome = watch(python(PROGRAMS, "memory_tools"))
    assert outcome.number_after("profiler") == 4 * MIB
    assert outcome.number_after("snapshot") >= 4 * MIB


@needs("cupy")
def test_cupy_arrays_are_followed(watch):
    finding = watch(python(ARRAYS, "cupy_kept_arrays")).assert_finds("growth", place(ARRAYS, "<- keeps an array"))
    assert finding["details"]["bytes_per_repeat"] == 4 * MIB
    assert "`results`" in words_of(finding)


@pytest.mark.parametrize(
    "name",
    [
        pytest.param("transformers_model", marks=needs("transformers")),
        pytest.param("timm_model", marks=needs("timm")),
        pytest.param("lightning_trainer", marks=needs("lightning")),
        "compiled_with_graphs",
    ],
)
def test_a_real_model_draws_nothing(watch, scratch, name):
    outcome = watch(python(PROGRAMS, name), variables={"TORCHINDUCTOR_CACHE_DIR": scratch / "inductor"})
    outcome.assert_quiet()
    assert sum(context["tensors"]["peak_bytes"] for context in outcome.contexts) > 0
    assert outcome.findings("coverage") == []
