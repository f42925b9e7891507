#!/usr/bin/env python3
"""Build the test programs with nvcc, for the simulator or for this machine's GPU.

This is not CMake's job because a machine with a GPU may have nothing but nvcc and Python.
"""

import argparse
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
STATIC, SHARED, PLUGIN = "-lcudart_static", "-lcudart", "-shared"
Step = tuple[Path, list[Path], list[str]]


def has_nvtx(nvcc: str) -> bool:
    toolkit = Path(shutil.which(nvcc) or nvcc).resolve().parents[1]
    return any(any(toolkit.glob(f"{folder}/nvtx3/nvToolsExtMem.h")) for folder in ("include", "targets/*/include"))


class Builder:
    def __init__(self, output: Path, nvcc: str, simulator: Path | None, sanitize: str) -> None:
        self.output = output
        self.nvcc = shutil.which(nvcc) or nvcc
        self.simulator = simulator
        self.sanitizers = [f"-Xcompiler=-fsanitize={name}" for name in sanitize.split(",") if name]
        self.toolkit = Path(self.nvcc).resolve().parents[1]
        self.compilations: dict[Path, Step] = {}

    def compile(self, source: str, *flags: str) -> Path:
        name = "".join(c if c.isalnum() else "_" for c in " ".join([source, *flags]))
        target = self.output / "objects" / f"{name}.o"
        # The simulator reads the kernels from PTX, which must not be compressed.
        architecture = [] if any(flag.startswith("-arch") for flag in flags) else [f"-arch={self.architecture}"]
        command = ["-std=c++17", "-g", "-lineinfo", "-O1", "--no-compress", "-Xcompiler=-fPIC,-Wall"]
        command += [*architecture, *flags]
        command += [f"-I{ROOT}", f"-I{self.toolkit}/extras/CUPTI/include", "-c", str(HERE / source)]
        headers = [*HERE.glob("**/*.h"), ROOT / "tests/sim/simulator.h", ROOT / "include/cudawatch.h"]
        self.compilations[target] = (target, [HERE / source, *headers], command)
        return target

    @property
    def architecture(self) -> str:
        return "compute_75" if self.simulator else "native"

    def link(self, name: str, *parts: Path | str) -> Step:
        toolkit = [self.toolkit / folder for folder in ("lib64", "lib", "extras/CUPTI/lib64")]
        folders = [self.output, *([self.simulator] if self.simulator else toolkit)]
        command = ["--no-device-link", "-cudart=none", *map(str, parts), "-ldl", "-lpthread", "-lrt"]
        command += [flag for folder in folders for flag in (f"-L{folder}", f"-Xlinker=-rpath={folder}")]
        command += ["-Xlinker=--enable-new-dtags"]
        inputs = [part for part in parts if isinstance(part, Path)]
        return self.output / name, inputs + list(self.simulator.glob("*.a") if self.simulator else []), command

    def run(self, step: Step) -> None:
        target, inputs, command = step
        if target.exists() and all(
            path.stat().st_mtime <= target.stat().st_mtime for path in [*inputs, Path(__file__)]
        ):
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        subprocess.run([self.nvcc, *self.sanitizers, *command, "-o", str(target)], check=True)

    def stages(self) -> list[list[Step]]:
        """Each stage needs only those before it."""
        obj, link = self.compile, self.link
        future = "cases/future_device.cu"
        cases = [obj(f"cases/{path.name}") for path in sorted(HERE.glob("cases/*.cu")) if path != HERE / future]
        cases += [obj(future, "-arch=compute_121"), obj("main.cpp")]
        plugin = obj("loading.cu", "-DPLUGIN", "-Xcompiler=-fno-gnu-unique")
        per_thread = obj("loading.cu", "--default-stream=per-thread")
        outer = obj("linking.cpp", "-DOUTER_LIBRARY")
        independent = [
            link("libcufft.so.0", PLUGIN, obj("stand_in_library.cpp"), "-lcuda"),
            link("libc10_cuda.so", PLUGIN, obj("stand_in_library.cpp"), "-lcuda"),
            link("libtorch_cpu.so", PLUGIN, obj("stand_in_torch.cpp"), "-lcuda"),
            link("libipc-user.so", PLUGIN, obj("ipc_user.cpp"), "-lcuda"),
            link("static", obj("loading.cu"), STATIC),
            link("shared", obj("loading.cu"), SHARED),
            link("static-per-thread", per_thread, STATIC),
            link("shared-per-thread", per_thread, SHARED),
            link("plugin-static.so", PLUGIN, plugin, STATIC),
            link("plugin-shared.so", PLUGIN, plugin, SHARED),
            link("habits", obj("habits.cu"), obj("main.cpp"), STATIC),
            link("live-job", obj("live_job.cu"), STATIC),
            link("plugin-host", obj("plugin_host.cpp")),
            link("driver-linked", obj("driver_api.cpp", "-DLINKED"), "-lcuda"),
            link("driver-loaded", obj("driver_api.cpp")),
            link("profiler", obj("profiler.cu"), STATIC, "-lcupti"),
            link("libteardown.so", PLUGIN, obj("teardown.cpp"), SHARED),
            link("libinner.so", PLUGIN, obj("linking.cpp", "-DINNER_LIBRARY")),
            link("libouter.so", PLUGIN, outer, f"-Xlinker=-rpath={self.output}/private"),
            link("private/libprivate.so", PLUGIN, obj("linking.cpp", "-DPRIVATE_LIBRARY")),
        ]
        if has_nvtx(self.nvcc):
            independent += [
                link("own-pools", obj("own_pools.cu"), obj("main.cpp"), STATIC, "-lcuda"),
                link("own-pool-example", obj("../../examples/own_pool.cu"), STATIC),
                link("scopes", obj("scopes.cu"), obj("main.cpp"), STATIC),
                link("libnvtx-tool.so", PLUGIN, obj("nvtx_tool.cpp")),
            ]
        dependent = [
            link("cases", *cases, "-l:libcufft.so.0", "-ltorch_cpu", STATIC, "-lcuda"),
            link("teardown", obj("teardown.cpp", "-DPROGRAM"), "-Xlinker=--no-as-needed", "-lteardown"),
            link("teardown-plugin", obj("teardown.cpp", "-DPROGRAM")),
            link("linking", obj("linking.cpp"), "-Xlinker=--no-as-needed", "-louter", "-linner", "-lcuda"),
        ]
        return [list(self.compilations.values()), independent, dependent]

    def build(self, jobs: int) -> None:
        with ThreadPoolExecutor(jobs) as pool:
            for stage in self.stages():
                list(pool.map(self.run, stage))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--nvcc", default="nvcc")
    parser.add_argument("--simulator", type=Path, help="the folder of the simulated libraries; without it, the GPU")
    parser.add_argument("--sanitize", default="")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    args = parser.parse_args()
    simulator = args.simulator.resolve() if args.simulator else None
    Builder(args.output.resolve(), args.nvcc, simulator, args.sanitize).build(args.jobs)


if __name__ == "__main__":
    main()
