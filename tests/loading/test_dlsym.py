"""feedshim replaces dlsym for the whole process; every caller must still get what it did before."""

import pytest

pytestmark = [pytest.mark.both, pytest.mark.portable]


@pytest.fixture
def probe(launch, build):
    """probe(steps) -> the probe's lines, which must be the same with and without the library."""
    folder = build / "loading"

    def run(steps, before=(), after=(), driver="recorder"):
        outputs = []
        for shim in ([], [build / "libfeedshim.so"]):
            env = {
                "LD_PRELOAD": ":".join(map(str, [*before, *shim, *after])),
                "LD_LIBRARY_PATH": f"{folder}:{folder / driver}",
                "FEEDSHIM_REPORT": "none",
            }
            done = launch([folder / "dlsym_probe", *steps.split()], env=env)
            assert (done.returncode, done.stderr) == (0, "")
            outputs.append(done.stdout.splitlines())
        assert outputs[1] == outputs[0]
        return outputs[1]

    return run


CHAIN = ["liblink.so", "liblink2.so"]


@pytest.mark.parametrize("place", range(3))
def test_rtld_next_moves_on_from_its_caller(probe, place):
    assert probe("race:chain_length", CHAIN[:place], CHAIN[place:]) == ["chain_length 2..2"]


@pytest.mark.parametrize("place", range(3))
def test_other_interposers_of_a_hooked_name_all_run(probe, place):
    steps = "global:libcuda.so.1 default race:cuCtxSynchronize"
    assert probe(steps, CHAIN[:place], CHAIN[place:]) == ["cuCtxSynchronize 2..2"]


def test_a_local_plugin_finds_its_own_dependencies(probe):
    seen = probe("open:libplugin.so plugin:chain_length plugin:cuInit default call:chain_length")
    assert seen == ["chain_length found", "cuInit found", "chain_length -1"]


@pytest.mark.parametrize("scope", ["", "default", "next", "self"])
def test_dlerror_and_errno_are_the_loaders_own(probe, scope):
    names = "find:cuInit find:recording find:cuGreenCtxDestro find:nothing find:cuInit"
    seen = probe(f"global:libcuda.so.1 {scope} {names}")
    assert [line.split()[1] for line in seen] == ["found", "found", "missing", "missing", "found"]
    assert seen[0].endswith("dlerror=none")
    assert seen[3].endswith("undefined symbol: nothing")


def test_a_hooked_name_is_missing_from_a_library_without_it(probe):
    [seen] = probe("open:libcuda.so.1 open:liblink.so find:cuInit")
    assert seen.endswith("liblink.so: undefined symbol: cuInit")


@pytest.mark.parametrize("scope", ["default", "next", "self"])
def test_a_probe_for_cuda_finds_none_without_a_driver(probe, scope):
    assert probe(f"{scope} call:cuInit call:cuMemAlloc_v2") == ["cuInit -1", "cuMemAlloc_v2 -1"]


@pytest.mark.parametrize("first", ["", "open:libcuda.so.1 call:cuInit"])
def test_names_like_the_drivers_are_left_alone(probe, first):
    names = ["cudnnCreate", "curl_easy_init", "cu", "cuInitExtra", "cuIni", "cuInit"]
    seen = probe(f"{first} open:libnamesake.so " + " ".join(f"call:{name}" for name in names))
    assert seen[-6:] == [f"{name} {number}" for number, name in enumerate(names, 1)]


def test_the_driver_may_be_closed_and_opened_again(probe):
    steps = "open:libcuda.so.1 call:cuInit close open:libnamesake.so open:libcuda.so.1 call:cuInit"
    assert probe(steps) == ["cuInit 0"] * 2


def test_an_entry_that_the_driver_lacks_stays_missing(probe):
    seen = probe("open:libcuda.so.1 call:cuInit find:cuGetProcAddress_v2", driver="old")
    assert seen[1].endswith("undefined symbol: cuGetProcAddress_v2")


@pytest.mark.parametrize("side", ["before", "after"])
def test_a_second_dlsym_interposer_still_runs(probe, side):
    steps = "call:interposer_marker open:libcuda.so.1 call:cuInit"
    assert probe(steps, **{side: ["libinterposer.so"]}) == ["interposer_marker 42", "cuInit 0"]
