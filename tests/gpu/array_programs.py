"""CuPy and JAX programs that check their own results. The argument names one; all but the last two are correct."""

import sys

SCALE = 'extern "C" __global__ void scale(float* values) { values[threadIdx.x] *= 2; }'


def cupy_arrays():
    import cupy

    values = cupy.ones((256, 256), dtype=cupy.float32)
    assert float((values @ values).mean()) == 256
    assert round(float(cupy.fft.fft2(values)[0, 0].real)) == 256 * 256
    with cupy.cuda.Stream(non_blocking=True):
        row = cupy.ones(32, dtype=cupy.float32)
        cupy.RawKernel(SCALE, "scale")((1,), (32,), (row,))
        assert row.get().sum() == 64


def jax_descent():
    import jax

    def loss(weights):
        return (jax.numpy.tanh(weights @ weights) ** 2).sum()

    step = jax.jit(lambda weights: weights - 0.1 * jax.grad(loss)(weights))
    first = weights = jax.numpy.eye(256)
    for _ in range(10):
        weights = step(weights)
    assert jax.default_backend() == "gpu"
    assert loss(weights) < loss(first) / 2
    print(f"loss {float(loss(weights) / loss(first)):.3f} of the first")


def cupy_kept_arrays():
    import cupy

    global results
    results, values = [], cupy.ones(1 << 20, dtype=cupy.float32)
    for step in range(40):
        results.append((values * step) + 1)  # <- keeps an array


def cupy_bad_block():
    import cupy

    row = cupy.ones(2048, dtype=cupy.float32)
    cupy.RawKernel(SCALE, "scale")((1,), (2048,), (row,))  # <- too many threads


globals()[sys.argv[1]]()
