"""Recent driver functions are followed, so they cost neither a result nor the overlap."""

import re

import pytest

ROUTES = ["lookup", "dlsym", "linked"]


def overlapped(report):
    return report["engine"]["overlapped"]["count"]


@pytest.mark.parametrize(
    ("name", "route"),
    [
        *(("cuLaunchHostFunc_v2", route) for route in ROUTES),
        ("cuMemcpyWithAttributesAsync", "lookup"),
        ("cuMemcpy3DWithAttributesAsync", "dlsym"),
        ("cuFabricCpyBatchAsync", "linked"),
    ],
)
def test_an_upload_waits_for_a_recent_writer_and_the_next_overlaps(like_stock, name, route):
    printed, errors, report = like_stock("newest", name, route)
    assert printed == "new bytes\n"
    assert "warning" not in errors
    assert (report["engine"]["read_deferred"]["count"], overlapped(report)) == (1, 1)


@pytest.mark.parametrize("name", ["cuStreamBeginRecaptureToGraph", "cuStreamBeginCaptureToCig"])
def test_a_recent_capture_survives_and_the_next_upload_overlaps(like_stock, name):
    printed, errors, report = like_stock("newest", name, "lookup")
    assert printed == "launches 0 0\n"
    assert "warning" not in errors
    assert overlapped(report) == 1


@pytest.mark.parametrize("name", ["cuCtxWaitEvent", "cuGreenCtxWaitEvent"])
def test_nothing_is_staged_after_a_whole_context_has_waited(like_stock, name):
    printed, _, report = like_stock("newest", name, "lookup")
    assert printed == "new bytes\n"
    assert report["uploads"]["passed"]["doubt"]["count"] == 1


@pytest.mark.parametrize(
    "name",
    [
        "cuMemCreate",
        "cuMemImportFromShareableHandle",
        "cuMemPoolCreate",
        "cuMemGetDefaultMemPool",
        "cuMemGetMemPool",
        "cuMemPoolImportFromShareableHandle",
        "cuMemHostRegister",
        "cuLibraryGetManaged",
    ],
)
def test_a_kernel_may_await_a_flag_in_any_host_memory(like_stock, name):
    printed, _, report = like_stock("newest", name, "lookup")
    assert (printed, overlapped(report)) == ("new bytes\n", 0)


@pytest.mark.parametrize("documented_only", [0, 1])
def test_writable_device_memory_is_staged_without_undocumented_answers(like_stock, documented_only):
    env = {"FAKECUDA_DOCUMENTED_ONLY": documented_only}
    printed, _, report = like_stock("newest", "each_kind", "lookup", env=env)
    assert printed.split() == ["upload", "0"] * 3 + ["upload", "1"]
    assert overlapped(report) == 3


def test_behind_a_thin_loader_everything_is_hooked(like_stock, thin_loader, build):
    env = thin_loader(build / "fakecuda/libcuda.so.1")
    printed, errors, report = like_stock("newest", "cuLaunchHostFunc_v2", "lookup", env=env)
    assert (printed, overlapped(report)) == ("new bytes\n", 1)
    assert "warning" not in errors


def doctor(launch, build, env):
    env = {"FEEDSHIM_THREADS": 1} | env
    return launch([build / "feedshim", "doctor", "--size", "4M"], shim=False, env=env)


def test_the_doctor_looks_up_as_runtimes_do(launch, build, thin_loader, tmp_path):
    env = thin_loader(build / "fakecuda/libcuda.so.1")
    done = doctor(launch, build, env | {"THIN_LOG": tmp_path / "log"})
    assert int(re.search(r"Hooks +working: (\d+)%", done.stdout)[1]) > 50
    assert "cuMemcpyHtoD 11030 0" in (tmp_path / "log").read_text()
    assert "newer than" not in done.stdout


def test_the_doctor_tells_of_a_driver_newer_than_feedshim(launch, build):
    done = doctor(launch, build, {"FAKECUDA_VERSION": 99000})
    assert done.returncode == 0
    assert re.search(r"CUDA 99.0.*\n +newer than CUDA 13\.", done.stdout)
