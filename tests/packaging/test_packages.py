"""Each way of installing runs a CUDA program through `feedshim run`, outside the checkout.

The pip tests fetch the build backend from the package index, as a user's pip does.
"""

import os
import platform
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD_LIMIT_S = 600
QUICK_BUILD = {"CFLAGS": "-O0"}
HAS_SYSROOT = "SYSROOT" in os.environ or any(map(shutil.which, ["micromamba", "mamba", "conda"]))
INSTALLED = ["bin/feedshim", "lib/libfeedshim.so", "share/man/man1/feedshim.1"]


@pytest.fixture(scope="module")
def call(launch):
    def run(*argv, status=0, **options):
        result = launch(argv, shim=False, timeout=BUILD_LIMIT_S, **options)
        assert (result.returncode == 0) == (status == 0), result.stdout + result.stderr
        return result

    return run


@pytest.fixture(scope="module")
def make(build):
    """The start of a command line that reuses the build under test."""
    return ["make", "-s", "-C", ROOT, f"BUILD={os.path.relpath(build, ROOT)}"]


@pytest.fixture
def check_tree(call, build, tmp_path):
    def check(prefix):
        example = shutil.copy(build / "examples/driver_loop", tmp_path)
        env = {"XDG_CACHE_HOME": tmp_path / "cache"}
        command = prefix / "bin/feedshim"
        library = Path(call(command, "path", env=env).stdout.strip())
        assert library.resolve() == prefix / "lib/libfeedshim.so"
        run = [command, "run", "--threads=1", "--full-report=on", "--"]
        report = call(*run, example, 2, 4, env=env, cwd=tmp_path)
        assert re.search(r"(?i)upload.* 8(\.0+)? MiB", report.stderr), report.stderr
        assert all((prefix / file).is_file() for file in INSTALLED)

    return check


@pytest.fixture
def check_with_pytorch(check_loader, request):
    """Asks for PyTorch only when called, so that without it the checks before it still run."""
    return lambda prefix: check_loader(prefix, request.getfixturevalue("torch_python"))


@pytest.fixture
def venv(call, tmp_path):
    call(sys.executable, "-m", "venv", "--without-pip", tmp_path / "my venv")
    return tmp_path / "my venv"


def pip_for(venv):
    return [sys.executable, "-m", "pip", "--python", venv / "bin/python"]


def files_under(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


@pytest.fixture(scope="module")
def repository(call, tmp_path_factory):
    """The working tree's sources as a repository, so that uncommitted changes are tested too."""
    folder = tmp_path_factory.mktemp("repository")
    for name in ["shim", "tools"]:
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ["Makefile", "pyproject.toml", "README.md"]:
        if (ROOT / name).exists():
            shutil.copy(ROOT / name, folder)
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for step in [["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message=Sources"]]:
        call(*git, *step)
    return folder


def test_a_moved_install_tree(call, make, check_tree, tmp_path):
    call(*make, "install", f"DESTDIR={tmp_path}/it's staged", "prefix=/opt/feedshim")
    assert files_under(tmp_path / "it's staged") == [f"opt/feedshim/{file}" for file in INSTALLED]
    moved = (tmp_path / "it's staged/opt/feedshim").rename(tmp_path / "moved: here")
    check_tree(moved)
    call(*make, "uninstall", f"prefix={moved}", "LDCONFIG=true")
    assert files_under(moved) == []


# Private mounts hide the folders that installing changes, so the machine stays as it is.
DEFAULT_PREFIX_SCRIPT = """
set -e
mkdir etc && cp -RL /etc/ld.so.conf* etc
mount --bind etc /etc
for folder in /usr/local/bin /usr/local/lib /usr/local/share /var/cache; do
    mount -t tmpfs none $folder
done
"$@" install >&2
LD_PRELOAD=libfeedshim.so cat /proc/self/maps
/usr/local/bin/feedshim path
"$@" uninstall >&2
find /usr/local/bin /usr/local/lib /usr/local/share -type f -printf 'left behind: %p\n'
/sbin/ldconfig -p | sed -n 's/.*feedshim/left behind: &/p'
"""


def test_the_bare_name_works_under_the_default_prefix(call, make, tmp_path):
    private = ["unshare", "--map-root-user", "--mount"]
    if subprocess.run([*private, "true"], capture_output=True, check=False).returncode != 0:
        pytest.skip("needs a mount namespace")
    compiler = f"CC={os.path.realpath(shutil.which('cc'))}"  # `cc` is a link through /etc
    output = call(*private, "sh", "-c", DEFAULT_PREFIX_SCRIPT, "sh", *make, compiler, cwd=tmp_path)
    assert re.search(r"r-xp .* /usr/local/lib/libfeedshim.so\n", output.stdout)
    assert "\n/usr/local/lib/libfeedshim.so\n" in output.stdout
    assert "left behind" not in output.stdout


@pytest.fixture
def without_jansson(tmp_path):
    (tmp_path / "jansson.h").write_text("#error Jansson is not installed\n")
    return {"CPPFLAGS": f"-I{tmp_path}"}


def test_without_jansson_the_library_is_built_and_installed(call, make, without_jansson, tmp_path):
    result = call(*make, "install", f"DESTDIR={tmp_path}/stage", env=without_jansson)
    assert "Skipped the feedshim command: it needs Jansson" in result.stderr
    assert files_under(tmp_path / "stage") == ["usr/local/lib/libfeedshim.so"]


@pytest.mark.skipif(not HAS_SYSROOT, reason="needs glibc 2.28: micromamba, conda or SYSROOT")
def test_a_wheel_in_a_fresh_venv(call, make, venv, check_tree, check_with_pytorch, tmp_path):
    call(*make, "wheel", f"DIST={tmp_path}/dist", f"PYTHON={sys.executable}")
    (wheel,) = (tmp_path / "dist").iterdir()
    assert wheel.name.endswith(f"-py3-none-manylinux_2_28_{platform.machine()}.whl")
    assert any("jansson" in name.lower() for name in zipfile.ZipFile(wheel).namelist()), "licence"
    call(*pip_for(venv), "install", "--no-index", wheel)
    check_tree(venv)
    assert "jansson" not in call("ldd", venv / "bin/feedshim").stdout
    check_with_pytorch(venv)
    call(*pip_for(venv), "uninstall", "--yes", "feedshim")
    assert not [file for file in files_under(venv) if "feedshim" in file]


def test_an_ordinary_build_is_never_tagged_manylinux(call, build, tmp_path):
    pip = [sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path]
    result = call(*pip, ROOT, env={"WHEEL_RELEASE_DIR": build}, status=1)
    assert "is not fit for manylinux_2_28: it needs" in result.stdout + result.stderr
    assert not list(tmp_path.glob("*.whl"))


def test_pip_install_from_git(call, repository, venv, check_tree, check_with_pytorch):
    call(*pip_for(venv), "install", f"git+file://{repository}", env=QUICK_BUILD)
    check_tree(venv)
    (metadata,) = venv.glob("lib/*/site-packages/feedshim-*/WHEEL")
    assert f"Tag: py3-none-linux_{platform.machine()}" in metadata.read_text()
    check_with_pytorch(venv)


@pytest.mark.parametrize(
    ("tools", "missing"),
    [
        ([], r"a C compiler \('cc' is not on PATH\) and GNU Make"),
        (["cc", "make"], r"Jansson \(jansson.h was not found\)\. "),
    ],
)
def test_pip_names_what_is_missing(call, repository, venv, without_jansson, tools, missing):
    for tool in tools:
        (venv / "bin" / tool).symlink_to(shutil.which(tool))
    env = without_jansson | {"PATH": venv / "bin", "CC": None}
    result = call(*pip_for(venv), "install", repository, env=env, status=1)
    assert re.search(f"Building feedshim needs {missing}", result.stdout + result.stderr)
