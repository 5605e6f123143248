"""CuPy and JAX, which fill pinned buffers of their own. Each is imported by its first row."""

from __future__ import annotations

import importlib
import os
from functools import cache
from typing import Any, Callable

import numpy as np
from serving import serve

from .samples import Samples, sample

MIB = 2**20
BATCH, FEATURES, HIDDEN, BATCHES, STEPS = 2048, 3072, 1024, 4, 20  # 24 MiB for each step


def start(cores: int) -> None:
    assert not cores
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # the variants share the GPU


@cache
def numbers(mib: int) -> Any:
    return np.arange(mib * MIB // 4, dtype=np.int32)


def uploads(
    mib: int,
    upload: Callable[[Any], Any],
    download: Callable[[Any], Any],
    tidy: Callable[[], object] = lambda: None,
) -> Samples:
    source = numbers(mib)

    def check(result: Any) -> bool:
        right = bool(np.array_equal(download(result), source))
        np.add(source, 1, out=source)  # so that a reused buffer does not hold the next answer
        return right

    return sample(lambda: upload(source), check, 5 if mib < 64 else 1, tidy)


def cupy_asarray(mib: int) -> Samples:
    cupy = importlib.import_module("cupy")

    def upload(source: Any) -> Any:
        result = cupy.asarray(source)
        cupy.cuda.Device().synchronize()
        return result

    return uploads(mib, upload, cupy.asnumpy)


def jax_device_put(mib: int) -> Samples:
    jax = importlib.import_module("jax")

    def upload(source: Any) -> Any:
        return jax.device_put(source).block_until_ready()

    # JAX frees a checked copy only in the first upload after its array is gone.
    return uploads(mib, upload, np.asarray, tidy=lambda: upload(np.zeros(1, np.int32)))


@cache
def jax_trainer() -> tuple[Callable[[], Any], Any]:
    """A function that trains an autoencoder on NumPy batches, and the loss that it must reach."""
    jax = importlib.import_module("jax")
    random = np.random.default_rng(0)
    batches = random.random((BATCHES, BATCH, FEATURES), np.float32)
    initial = jax.device_put(random.standard_normal((FEATURES, HIDDEN), np.float32) / FEATURES)

    def loss(weights: Any, inputs: Any) -> Any:
        return ((jax.nn.relu(inputs @ weights) @ weights.T - inputs) ** 2).mean()

    def descend(weights: Any, inputs: Any) -> tuple[Any, Any]:
        value, gradient = jax.value_and_grad(loss)(weights, inputs)
        return weights - 0.1 * gradient, value

    step = jax.jit(descend)

    def train(data: Any = batches) -> float:
        weights = initial
        for index in range(STEPS):
            weights, value = step(weights, data[index % BATCHES])
        return float(value)

    return train, train([jax.device_put(batch) for batch in batches])


def jax_loop() -> Samples:
    train, expected = jax_trainer()
    samples = sample(train, lambda value: bool(np.isclose(value, expected)), 2)
    seconds = [each / STEPS for each in samples["seconds"]]
    return samples | {"seconds": seconds, "cpu_s": samples["cpu_s"] / STEPS}


if __name__ == "__main__":
    serve({each.__name__: each for each in (start, cupy_asarray, jax_device_put, jax_loop)})
