"""CuPy and JAX, which fill pinned buffers of their own. They are imported after the fork."""

from __future__ import annotations

import importlib
import os
from typing import Any, Callable

import numpy as np
from harness.trial import Trial

STEPS, BATCHES = 20, 4


def import_jax() -> Any:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # the variants share the GPU
    return importlib.import_module("jax")


def uploads(
    trial: Trial, mib: int, upload: Callable[[Any], Any], download: Callable[[Any], Any]
) -> None:
    source = np.arange(trial.size(mib * 2**20 // 4, 1024), dtype=np.int32)

    def check(result: Any) -> bool:
        right = bool(np.array_equal(download(result), source))
        np.add(source, 1, out=source)  # so that a reused buffer does not hold the next answer
        return right

    upload(source[:1])
    # JAX frees a checked copy only in the first upload after its array is gone.
    trial.repeat(lambda: upload(source), check, tidy=lambda: upload(source[:1]))


def cupy_asarray(trial: Trial, mib: int) -> None:
    cupy = importlib.import_module("cupy")

    def upload(source: Any) -> Any:
        result = cupy.asarray(source)
        cupy.cuda.Device().synchronize()
        return result

    uploads(trial, mib, upload, cupy.asnumpy)


def jax_device_put(trial: Trial, mib: int) -> None:
    jax = import_jax()
    uploads(trial, mib, lambda source: jax.device_put(source).block_until_ready(), np.asarray)


def jax_loop(trial: Trial) -> None:
    """An autoencoder on NumPy batches of 24 MiB, which must reach the loss of data on the GPU."""
    jax, random = import_jax(), np.random.default_rng(0)
    batch, features, hidden = trial.size((2048, 3072, 1024), (8, 12, 4))
    batches = random.random((BATCHES, batch, features), np.float32)
    initial = jax.device_put(random.standard_normal((features, hidden), np.float32) / features)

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

    expected = train([jax.device_put(each) for each in batches])
    trial.repeat(train, lambda value: bool(np.isclose(value, expected)), STEPS)
