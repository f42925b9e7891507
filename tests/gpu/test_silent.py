"""--check-nan and --check-races on PyTorch."""

import re

import pytest

from gpu.frameworks import HERE, needs, python
from harness import place, places, words_of

PROGRAMS = HERE / "silent_programs.py"
BOTH = ("--check-nan", "--check-races")

pytestmark = [pytest.mark.gpu, needs("torch")]

# The program, its rule, the line that is blamed, what is said, and the lines that are shown beside it.
BUGS = [
    (
        "overflow_in_a_later_step",
        "non-finite",
        "overflows in step 3",
        r"aten::linear made an infinity from finite inputs, in layer 2 \(Linear\), in step 3.*ran from 0 to",
        [],
    ),
    ("made_in_backward", "non-finite", "backward", r"in SqrtBackward0 of layer 1 \(Root\)", ["a root of zero"]),
    ("made_by_the_optimiser", "non-finite", "eps is 0", r"aten::_foreach_addcdiv_ made a NaN.*step 1", []),
    ("scores_overflow", "non-finite", "the scores", r"aten::baddbmm made an infinity from finite inputs, ", []),
    (
        "tokens_arrive_on_the_side",
        "stream-race",
        "looked up",
        r"aten::embedding .* reads (?!.*presumed)",
        ["prefetched"],
    ),
    ("row_masked_whole", "non-finite", "masked whole", r"aten::softmax made a NaN from an infinity", []),
    ("in_a_strided_view", "non-finite", "strided", r"1 NaN among 16625 bf16 values.*ran from -2 to 1", []),
    ("in_triton", "non-finite", "a Triton kernel", r"invert made an infinity.*1 infinity among 1000 bf16", []),
    ("in_compiled_code", "non-finite", "compiled", r"triton_\w*exp\w* made an infinity.*from 640 to 640", []),
    ("in_torchscript", "non-finite", "scripted", r"aten::log made a NaN.*argument 1 \(8 f32 values\) ran from -1", []),
    ("in_a_graph", "non-finite", "captured", r"aten::exp made an infinity.*replay 3.*from 12 to 12", ["replayed"]),
    ("given_by_the_host", "non-finite", "from the host", r"aten::to passed on a NaN", []),
    (
        "side_stream_reads_too_soon",
        "stream-race",
        "read on the side",
        r"aten::add on stream \d+ reads a tensor of 4 KiB that aten::fill_.*wait_stream",
        ["written on the default stream"],
    ),
    ("record_stream_is_missing", "stream-race", "takes its memory", r"aten::sum.*record_stream", ["lent to the side"]),
    ("pinned_batch_is_overwritten", "stream-race", "still to be read", r"the host changed a pinned", []),
]

HEALTHY = [
    "deliberate_infinities",
    "scaler_skips_steps",
    "slices_on_streams",
    "loader_with_prefetch",
    "data_parallel",
    pytest.param("transformers_under_autocast", marks=needs("transformers")),
    "compiled_training_in_graphs",
]


@pytest.fixture
def check(watch, scratch):
    variables = {"TORCHINDUCTOR_CACHE_DIR": scratch / "inductor", "TORCHINDUCTOR_COMPILE_THREADS": 1}
    return lambda *arguments: watch(python(PROGRAMS, *arguments), options=BOTH, variables=variables)


@pytest.mark.parametrize("name, rule, line, says, shows", BUGS, ids=[bug[0] for bug in BUGS])
def test_a_silent_bug_is_found(check, name, rule, line, says, shows):
    outcome = check(name)
    outcome.assert_alarms(rule)
    (finding,) = outcome.alarms
    assert place(PROGRAMS, f"<- {line}") in places(finding["stack"])
    assert re.search(says, words_of(finding))
    related = {each for other in finding["related"] for each in places(other["stack"])}
    assert {place(PROGRAMS, f"<- {each}") for each in shows} <= related


@pytest.mark.parametrize("name", [bug[0] for bug in BUGS] + HEALTHY)
def test_healthy_code_draws_nothing(check, name):
    outcome = check(name, "fixed")
    outcome.assert_quiet()
    assert set(outcome.deep_gaps()) <= {"races"}
