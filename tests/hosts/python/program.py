"""Calls the driver through ctypes, which releases the GIL. The argument names the case."""

import ctypes
import os
import sys
import threading

cuda = ctypes.CDLL("libcuda.so.1")
context, module, kernel = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
cuda.cuInit(0)
cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
cuda.cuCtxSetCurrent(context)
cuda.cuModuleLoadData(ctypes.byref(module), b".version 7.0\n.target sm_50\n.visible .entry step()\n{\nret;\n}\n")
cuda.cuModuleGetFunction(ctypes.byref(kernel), module, b"step")


def launch():
    cuda.cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, None, None, None)


def allocate():
    pointer = ctypes.c_uint64()
    cuda.cuMemAlloc_v2(ctypes.byref(pointer), ctypes.c_size_t(4 << 20))
    return pointer


def correct():
    cuda.cuMemFree_v2(allocate())
    launch()
    print(cuda.cuCtxSynchronize())


def fault():
    """All three launches have the same native stack."""
    launch()
    cuda.simulator_next_launch(700, 0)
    launch()  # the guilty launch
    launch()
    print(cuda.cuCtxSynchronize())


def embedded():
    """Both launches have the same Python frames, and the same native ones inside them."""
    codes = iter([0, 700])

    def callback():
        cuda.simulator_next_launch(next(codes), 0)
        launch()
        return 0

    ctypes.CDLL(sys.argv[2]).probe_call_back_twice(ctypes.CFUNCTYPE(ctypes.c_int)(callback))
    print(cuda.cuCtxSynchronize())


def leak():
    def größe():
        cuda.cuCtxSetCurrent(context)
        cuda.cuMemFree_v2(allocate())
        allocate()  # never freed

    worker = threading.Thread(target=größe)
    worker.start()
    worker.join()


def scopes():
    """Each finding comes from a thread whose attributes are stored in another way."""
    import cudawatch

    def bad_grid():
        cuda.cuCtxSetCurrent(context)
        with cudawatch.scope("step 1"):
            cuda.cuLaunchKernel(kernel, 1, 70_000, 1, 32, 1, 1, 0, None, None, None)

    class Worker(threading.Thread):
        def __init__(self):
            self.label = "not its name"
            super().__init__(name="wörker")
            vars(self).update({f"extra{number}": number for number in range(50)})

        def run(self):
            cuda.cuCtxSetCurrent(context)
            cuda.cuLaunchKernel(kernel, 1, 1, 1, 2000, 1, 1, 0, None, None, None)

    for thread in (threading.Thread(target=bad_grid, name="a loader with a long name"), Worker()):
        thread.start()
        thread.join()
    cuda.cuMemFree_v2(ctypes.c_uint64(8))
    print(cudawatch.count_findings(), cudawatch.count_findings("launch-grid"))


def backward():
    """As PyTorch does it: the caller launches from inside backward(), and then waits for a thread with that name."""
    import cudawatch

    def run_on_autograd_thread():
        ctypes.CDLL(None).prctl(15, b"pt_autograd_0")  # PR_SET_NAME
        cuda.cuCtxSetCurrent(context)
        with cudawatch.scope("node"):
            cuda.cuLaunchKernel(kernel, 1, 70_000, 1, 32, 1, 1, 0, None, None, None)

    exec(compile("def backward(): launch()", "/lib/torch/autograd/__init__.py", "exec"), names := {"launch": launch})
    for step in range(int(os.environ["STEPS"])):
        with cudawatch.scope(f"step {step}"):
            names["backward"]()
    worker = threading.Thread(target=run_on_autograd_thread)
    worker.start()
    worker.join()


def daemon():
    running = threading.Event()

    def work():
        cuda.cuCtxSetCurrent(context)
        while True:
            launch()
            running.set()

    threading.Thread(target=work, daemon=True).start()
    running.wait()


globals()[sys.argv[1]]()
