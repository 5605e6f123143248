"""JAX programs. Each yields arrays that must not depend on feedshim."""

import cases
import jax
import numpy


def transfers_and_jit():
    gpu = jax.devices("gpu")[0]
    layer = jax.jit(lambda inputs, weights: jax.nn.relu(inputs @ weights + 1))
    weights = jax.device_put(cases.whole_numbers(0, 512, 512), gpu)
    for seed in range(1, 5):
        yield layer(jax.device_put(cases.whole_numbers(seed, 16384, 512), gpu), weights)


if __name__ == "__main__":
    cases.run(globals(), numpy.asarray)
