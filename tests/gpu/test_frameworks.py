"""Checks cudawatch against what only a real GPU has: PyTorch, CuPy, JAX, CUPTI's own count and the driver's blocks."""

import re
import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from gpu.frameworks import ARRAYS, HERE, TORCH, assert_stands_at, needs, python
from harness import EXAMPLES, MIB, settings, words_of

# Its usual three quarters of the device would crowd the tests beside it.
SMALL_JAX = {"XLA_PYTHON_CLIENT_MEM_FRACTION": 0.1}

pytestmark = pytest.mark.gpu


def kernels_of(outcome):
    return [kernel for context in outcome.contexts for kernel in context["kernels"]]


@pytest.fixture
def watch_correct(watch, execute):
    def run(command, load="run", options=(), **variables):
        outcome = watch(command, load, options, variables)
        if outcome.status != 0 and not outcome.findings("error"):
            pytest.fail(f"status {outcome.status}; unwatched it is {execute(command, variables).status}")
        outcome.assert_alarms()
        assert outcome.total("launches") > 0
        return outcome

    return run


@pytest.fixture
def only_error(watch):
    """Gives the only alarm, which is an error of `rule` at the line of the program that holds `text`."""

    def run(command, rule, text):
        outcome = watch(command)
        outcome.assert_alarms(rule)
        (finding,) = outcome.findings("error")
        assert_stands_at(finding, command[1], text)
        return finding

    return run


def count_with_cupti(execute, library, command):
    """The launches of each kernel, and the allocations by each function."""
    cupti = Path(shutil.which(settings.nvcc)).resolve().parents[1] / "extras/CUPTI"
    flags = ["-std=c++17", "-shared", "-cudart=none", "--no-device-link", "-Xcompiler=-fPIC", f"-I{cupti}/include"]
    flags += [f"-Xlinker=-rpath={cupti}/lib64", "-ldl"]
    execute([settings.nvcc, HERE / "cupti_count.cpp", *flags, "-o", library], status=0)
    printed = execute(command, {"CUDA_INJECTION64_PATH": library}).stdout
    return (
        Counter({name: int(n) for name, n in re.findall(rf"^counted {kind} (.+) (\d+)$", printed, re.M)})
        for kind in ("launch", "allocation")
    )


@needs("torch")
def test_torch_counts_equal_those_of_cupti(watch, execute, scratch, record_property):
    command = python(TORCH, "training")
    sources = {"run": ("run",), "inject": ("inject",), "--cupti off": ("run", ("--cupti", "off"))}
    with ThreadPoolExecutor() as pool:
        runs = {name: pool.submit(watch, command, *source) for name, source in sources.items()}
        launches, allocations = count_with_cupti(execute, scratch / "libcupti_count.so", command)
    expected = launches.total(), allocations.total()
    seen = {name: (run.result().total("launches"), run.result().total("allocations")) for name, run in runs.items()}
    record_property("launches and allocations", f"CUPTI alone {expected} {dict(allocations)}; cudawatch {seen}")
    assert min(expected) > 0
    assert seen == dict.fromkeys(sources, expected)
    for run in runs.values():
        run.result().assert_alarms()
        assert Counter({k["symbol"]: k["launches"] for k in kernels_of(run.result())}) == launches


@needs("torch")
def test_torch_compiled(watch_correct, scratch):
    caches = {"TORCHINDUCTOR_CACHE_DIR": scratch / "inductor", "TORCHINDUCTOR_COMPILE_THREADS": 1}
    outcome = watch_correct(python(TORCH, "compiled"), **caches)
    assert any(kernel["name"].startswith("triton_") for kernel in kernels_of(outcome))


@needs("torch")
def test_torch_launches_have_a_line_of_the_program_even_in_backward(watch_correct):
    kernels = kernels_of(watch_correct(python(TORCH, "training")))
    sites = {configuration["site"] for kernel in kernels for configuration in kernel["configurations"]}
    assert [site for site in sites if TORCH.name not in site] == []


@needs("torch")
def test_torch_graphs(watch_correct):
    assert watch_correct(python(TORCH, "graphs")).total("graph_launches") == 10


@needs("torch")
def test_torch_spawned_ranks(watch_correct):
    assert len(watch_correct(python(TORCH, "spawned_ranks")).contexts) == 2


@needs("torch")
@pytest.mark.parametrize(
    "setting, kind", [("expandable_segments:True", "virtual"), ("backend:cudaMallocAsync", "stream-ordered")]
)
def test_torch_allocator(watch_correct, setting, kind):
    outcome = watch_correct(python(TORCH, "growing_and_shrinking"), PYTORCH_CUDA_ALLOC_CONF=setting)
    assert kind in {site["kind"] for context in outcome.contexts for site in context["sites"]}


@needs("torch")
def test_torch_profiler_records_gpu_events(watch_correct, record_property):
    outcome = watch_correct(python(TORCH, "profiled"))
    events, launches = outcome.number_after("GPU events"), outcome.total("launches")
    record_property("seen", f"torch.profiler: {events} GPU events in one step of three; cudawatch: {launches} launches")
    assert events > 0
    assert launches > 2 * events, "watching stopped when the profiler started"


@needs("torch")
def test_torch_bad_token_is_blamed_on_the_lookup(only_error):
    only_error(python(EXAMPLES / "python/bad_token.py"), "kernel-fault", "embedding(tokens)")


@needs("torch")
def test_torch_out_of_memory_names_the_pool(only_error):
    assert "PyTorch" in words_of(only_error(python(TORCH, "too_large"), "out-of-memory", "<- too large"))


@needs("cupy")
def test_cupy_bad_block(only_error):
    only_error(python(ARRAYS, "cupy_bad_block"), "launch-block", "<- too many threads")


@pytest.mark.parametrize(
    "command, load, variables",
    [
        pytest.param(python(TORCH, "data_loader"), "preload", {}, id="torch data loader", marks=needs("torch")),
        pytest.param(python(TORCH, "libraries"), "run", {}, id="torch libraries", marks=needs("torch")),
        pytest.param(python(ARRAYS, "cupy_arrays"), "run", {}, id="cupy", marks=needs("cupy")),
        pytest.param(python(ARRAYS, "jax_descent"), "run", SMALL_JAX, id="jax", marks=needs("jax")),
    ],
)
def test_a_correct_program_draws_nothing(watch_correct, command, load, variables):
    watch_correct(command, load, **variables)


@pytest.mark.parametrize(
    "command, variables",
    [
        pytest.param(python(TORCH, "training"), {}, id="torch", marks=needs("torch")),
        pytest.param(python(ARRAYS, "jax_descent"), SMALL_JAX, id="jax", marks=needs("jax")),
    ],
)
def test_training_is_the_same_under_guard(watch_correct, execute, command, variables):
    outcome = watch_correct(command, options=("--guard", "after"), **variables)
    assert "loss" in outcome.stdout
    assert outcome.stdout == execute(command, variables).stdout
    # Only a capture is a fair reason to leave a buffer unguarded.
    assert set(outcome.deep_gaps()) <= {"guard capture"}


@pytest.mark.alone
@pytest.mark.parametrize("kept", ["all", "half"])
@pytest.mark.parametrize("size", [MIB // 4, MIB + 1, 3 * MIB])
def test_backing_bytes_of_2048_allocations(watch, record_property, size, kept):
    outcome = watch(python(HERE / "pattern.py", size, kept))
    if "CUDA error 2" in outcome.stderr:
        pytest.skip("the device is too small")
    lost, backing = outcome.number_after("lost"), outcome.total("backing_bytes")
    record_property("MiB", f"the device lost {lost / MIB:.0f}, backing is {backing / MIB:.0f}")
    assert backing == pytest.approx(lost, rel=0.01)
