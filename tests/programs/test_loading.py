"""Every way that a program reaches CUDA, under every way of loading cudawatch."""

import re
import subprocess

import pytest

from harness import MIB, marked_line, places, program, settings


def plugin(runtime, binding):
    return program("plugin-host", settings.programs / f"plugin-{runtime}.so", binding, 1)


RUNTIME_PROGRAMS = {
    **{name: program(name) for name in ("static", "shared", "static-per-thread", "shared-per-thread")},
    **{f"{r} plugin {b}": plugin(r, b) for r in ("static", "shared") for b in ("local", "deepbind")},
}
DRIVER_PROGRAMS = {
    "driver by symbol": program("driver-linked", "symbol"),
    **{
        f"driver by {r}": program("driver-loaded", r)
        for r in ("dlsym", "proc-address", "old-proc-address", "per-thread")
    },
}
LOADS = {
    "run": ("run", ()),
    "preloaded": ("preload", ()),
    "injected": ("inject", ()),
    "without cupti": ("run", ("--cupti", "off")),
}


def combinations():
    for name in RUNTIME_PROGRAMS | DRIVER_PROGRAMS:
        for load in LOADS:
            # No wrapper reaches into such a plugin: it takes CUPTI.
            if "deepbind" in name and load == "without cupti":
                continue
            # Starting CUDA on a GPU is slow, so there one mode stands for the rest.
            on_gpu = {"run": "leak", "without cupti": "kernel-fault"}.get(load, "launch-grid")
            if "plugin" in name and on_gpu == "leak":
                on_gpu = "launch-grid"  # the real runtime releases its context when it is unloaded
            for mode in ("correct", "leak", "launch-grid", "kernel-fault") if settings.simulator else (on_gpu,):
                # Sanitizers refuse RTLD_DEEPBIND.
                yield pytest.param(name, load, mode, marks=[pytest.mark.unsanitized] if "deepbind" in name else [])


@pytest.mark.parametrize("name, load, mode", list(combinations()))
def test_program_is_watched(watch, name, load, mode):
    how, options = LOADS[load]
    outcome = watch([*(RUNTIME_PROGRAMS | DRIVER_PROGRAMS)[name], mode], how, options)
    assert outcome.stdout == "done\n"
    assert outcome.status == int(how == "run" and mode not in ("correct", "leak"))
    outcome.assert_alarms(*([] if mode == "correct" else [mode]))
    outcome.assert_totals(
        allocations=3,
        launches=10 + (mode == "kernel-fault"),
        refused_launches=int(mode == "launch-grid"),
        peak_bytes=3 * MIB + 1024,
    )
    if mode == "correct":
        return
    (finding,) = outcome.findings(mode)
    assert f"[{mode}]" in outcome.stderr
    # Progress marks need the wrappers. Without them, a fault may only have suspects.
    if mode == "kernel-fault" and (how == "inject" or "deepbind" in name) and not finding["certain"]:
        assert {suspect["kernel"] for suspect in finding["details"]["suspects"]} == {"advance"}
        return
    if mode != "leak":
        assert "advance" in finding["kernel"]
    assert finding["certain"]
    assert marked_line("loading.cu" if name in RUNTIME_PROGRAMS else "driver_api.cpp", mode) in places(finding["stack"])


@pytest.mark.parametrize("load, missing", [("injected", "preload"), ("without cupti", "cupti")])
def test_each_source_alone_says_what_is_missing(watch, load, missing):
    outcome = watch(program("static", "correct"), *LOADS[load])
    (process,) = outcome.report["processes"]
    assert (process["wrappers"], process["cupti"]) == (missing == "cupti", missing != "cupti")
    assert missing in str(outcome.findings("coverage")).lower()


@pytest.mark.unsanitized
def test_run_that_sees_nothing_does_not_pass(watch):
    assert watch([*plugin("static", "deepbind"), "launch-grid"], *LOADS["without cupti"]).status in (1, 125)


def test_dlsym_and_dlopen_keep_their_meaning(watch, execute):
    assert execute(program("linking")).stdout == "done\n"
    for load in ("preloaded", "without cupti"):
        outcome = watch(program("linking"), *LOADS[load])
        assert (outcome.status, outcome.stdout) == (0, "done\n")
        outcome.assert_totals(allocations=1, live_bytes=0)


@pytest.mark.parametrize("name", ["teardown", "teardown-plugin"])
def test_destructors_that_call_cuda_run_as_they_do_unwatched(watch, name):
    outcome = watch(program(name), "preload")
    assert (outcome.status, outcome.stdout) == (0, "constructed\ndestroyed\n")
    outcome.assert_totals(allocations=2, live_bytes=0)


@pytest.mark.parametrize("when", ["first", "later"])
def test_cupti_goes_to_the_programs_profiler(watch, when):
    outcome = watch(program("profiler", when))
    assert outcome.stdout == "done\n"
    outcome.assert_finds("launch-block", marked_line("profiler.cu", "launch-block"))
    outcome.assert_totals(launches=9)
    assert "cupti" in str(outcome.findings("coverage")).lower()


def read_library(*flags):
    return subprocess.check_output(["readelf", "--wide", *flags, settings.library], text=True)


@pytest.mark.unsanitized
def test_library_needs_only_glibc():
    needed = re.findall(r"\(NEEDED\).*\[(.*)\]", read_library("--dynamic"))
    assert "libc.so.6" in needed
    assert [name for name in needed if not re.match(r"(lib(c|m|dl|pthread|rt)\.so|ld-linux)", name)] == []


@pytest.mark.unsanitized
def test_library_exports_only_wrappers():
    exported = re.findall(r"(?:GLOBAL|WEAK|UNIQUE) +\w+ +\d+ (\S+)", read_library("--dyn-syms"))
    assert {"cuMemAlloc_v2", "cudaMalloc", "__cudaLaunchKernel"} <= set(exported)
    wrapper = r"cu[A-Z]|cuda[A-Z]|__cuda|cupti[A-Z]|dl(sym|open|close)$|(set|put|unset)env$|cudawatch_v1_"
    torch_hook = r"_ZN3c1027report(MemoryUsage|OutOfMemory)ToProfiler|_ZN2at6detail\d+empty_(strided_)?generic"
    entry_points = {f"InitializeInjection{tool}" for tool in ("", "Nvtx2", "NvtxExtension")}
    entry_points.add("__asan_default_options")
    assert {name for name in exported if not re.match(f"{wrapper}|{torch_hook}", name)} == entry_points
