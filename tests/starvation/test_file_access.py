"""A file that feedshim replaces stays as private, or as shared, as its owner made it."""

import os
import stat
import struct
import subprocess
import time

import pytest

ACL = "system.posix_acl_access"
OTHER_ID = 54321
FILES = {"FEEDSHIM_JSON": "r.json", "FEEDSHIM_TRACE": "trace.json", "FEEDSHIM_REPORT": "r.txt"}

pytestmark = pytest.mark.sanitize


def acl_with_reader(user):
    """As `setfacl -m u:USER:r` leaves a file of mode 0600: the mode then reads 0640."""
    anyone = 0xFFFFFFFF
    entries = [(0x1, 6, anyone), (0x2, 4, user), (0x4, 0, anyone), (0x10, 4, anyone)]
    return struct.pack("<I", 2) + b"".join(
        struct.pack("<HHI", *entry) for entry in [*entries, (0x20, 0, anyone)]
    )


def set_acl(path, name=ACL):
    try:
        os.setxattr(path, name, acl_with_reader(OTHER_ID))
    except OSError as error:
        pytest.skip(f"this file system takes no ACL: {error}")


def access_of(path):
    status = path.stat()
    acl = os.getxattr(path, ACL) if ACL in os.listxattr(path) else None
    return stat.S_IMODE(status.st_mode), status.st_uid, status.st_gid, acl


def empty_file(path, mode):
    path.touch()
    path.chmod(mode)
    return path


@pytest.fixture
def short_loop(launch, build, tmp_path):
    def run(*prefix, umask=0o022):
        argv = [*prefix, build / "starvation/loop", "steps=2", "kernel_us=100"]
        assert launch(argv, env=FILES, cwd=tmp_path, umask=umask).returncode == 0

    return run


@pytest.fixture
def files(tmp_path):
    return [empty_file(tmp_path / name, 0o640) for name in FILES.values()]


def assert_replaced_alike(files, replace):
    before = [access_of(path) for path in files]
    replace()
    assert all(path.stat().st_size > 0 for path in files)
    assert [access_of(path) for path in files] == before


@pytest.mark.parametrize(("mode", "umask"), [(0o600, 0o022), (0o664, 0o077)])
def test_the_mode_is_kept_whatever_the_umask(short_loop, files, mode, umask):
    for path in files:
        path.chmod(mode)
    assert_replaced_alike(files, lambda: short_loop(umask=umask))


def test_a_new_file_follows_the_umask(short_loop, tmp_path):
    short_loop(umask=0o027)
    assert [access_of(tmp_path / name)[0] for name in FILES.values()] == [0o640] * len(FILES)


def test_an_acl_is_kept_and_none_is_gained_from_the_folder(short_loop, files, tmp_path):
    set_acl(files[0])
    set_acl(tmp_path, "system.posix_acl_default")
    assert_replaced_alike(files, short_loop)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_root_leaves_a_file_with_its_owner(short_loop, files):
    for path in files:
        os.chown(path, OTHER_ID, OTHER_ID)
    assert_replaced_alike(files, short_loop)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_a_group_that_cannot_be_kept_passes_nothing_to_another(short_loop, files):
    os.chown(files[0], 0, OTHER_ID)
    short_loop("setpriv", "--bounding-set=-chown", "--")
    assert access_of(files[0]) == (0o600, 0, os.getegid(), None)


def test_a_file_named_after_the_process_keeps_its_own_mode(short_loop, files, tmp_path):
    """In a container, the next run has the same id. The lock stands for a live process."""
    script = 'install -m 600 /dev/null "r.$$.json" && exec "$@"'
    short_loop("flock", "r.json", "sh", "-c", script, "sh")
    [own] = tmp_path.glob("r.*.json")
    assert (own.stat().st_size > 0, access_of(own)[0]) == (True, 0o600)


def test_metrics_keep_their_mode(build, environment, tmp_path):
    metrics = empty_file(tmp_path / "jobs.prom", 0o600)
    argv = [build / "feedshim", "watch", "--interval=0.05", "--prometheus", metrics, tmp_path]

    def mode_after_rewrite():
        with metrics.open() as old:
            deadline = time.monotonic() + 60
            while os.fstat(old.fileno()).st_nlink > 0:
                assert time.monotonic() < deadline
                time.sleep(0.01)
        return access_of(metrics)[0]

    with subprocess.Popen(argv, env=environment(False), stdout=subprocess.DEVNULL) as watch:
        try:
            assert [mode_after_rewrite(), mode_after_rewrite()] == [0o600] * 2
        finally:
            watch.terminate()
