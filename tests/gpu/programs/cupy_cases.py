"""CuPy programs. Each yields arrays that must not depend on feedshim."""

import cases
import cupy


def set_and_get():
    for stream in (cupy.cuda.Stream.null, cupy.cuda.Stream(non_blocking=True)):
        with stream:
            for seed, count in enumerate((1000, 2**20 + 1, 20 * 2**20 + 3)):
                source = cases.whole_numbers(seed, count)
                array = cupy.empty(count, dtype="float32")
                array.set(source)
                result = (array + 1).get()
                assert (result == source + 1).all()
                yield result


def asarray_and_product():
    left, right = (cupy.asarray(cases.whole_numbers(seed, 2048, 2048)) for seed in (1, 2))
    yield left @ right


if __name__ == "__main__":
    cases.run(globals(), cupy.asnumpy)
