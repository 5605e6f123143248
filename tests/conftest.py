"""Starts programs over the fake driver or a real one, with and without the library."""

import contextlib
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent

# What would change a run if it leaked in from the developer's shell or a batch job.
INHERITED_NOISE = re.compile(
    r"(FEEDSHIM|FAKECUDA|SLURM|OMPI|PMIX?|MV2|MPI|TORCHELASTIC)_.*"
    r"|LD_PRELOAD|INVOCATION_ID|NO_COLOR|MAKEFLAGS|MAKELEVEL|MFLAGS"
    r"|(LOCAL_|NODE_|GROUP_)?RANK|(LOCAL_)?WORLD_SIZE|LOCAL_SIZE|NNODES"
)

SANITIZER_OPTIONS = {
    "ASAN_OPTIONS": "allocator_may_return_null=1",
    "UBSAN_OPTIONS": "print_stacktrace=1",
    "TSAN_OPTIONS": "halt_on_error=1:die_after_fork=0:atexit_sleep_ms=0",
}


def pytest_addoption(parser):
    parser.addoption("--build", default=str(ROOT / "build"), help="the build folder under test")
    parser.addoption("--gpu", action="store_true", help="use the real driver, not the fake one")
    parser.addoption("--release", action="store_true", help="the build is one of `make release`")
    parser.addoption("--sysroot", type=Path, help="run programs under this folder's C library")
    parser.addoption("--torch-python", help="the interpreter for tests that need PyTorch")
    parser.addoption("--frameworks-python", help="the same, for the Trainer and Lightning")


def pytest_configure():
    # Under nohup or `&` these are ignored, and every program under test would inherit that. A
    # handler that does nothing is the same for pytest, but does not survive exec.
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def pytest_collection_modifyitems(config, items):
    def applies(item):
        if item.get_closest_marker("release") and not config.getoption("--release"):
            return False
        gpu_only = item.get_closest_marker("gpu_only")
        if not config.getoption("--gpu"):
            return not gpu_only
        # A test's own fake_only mark overrides its module's `both`.
        return not item.get_closest_marker("fake_only") and (
            gpu_only or item.get_closest_marker("both")
        )

    config.hook.pytest_deselected(items=[item for item in items if not applies(item)])
    items[:] = [item for item in items if applies(item)]


@pytest.fixture(scope="session")
def build(pytestconfig):
    return Path(pytestconfig.getoption("--build")).resolve()


@pytest.fixture(scope="session")
def on_gpu(pytestconfig):
    return pytestconfig.getoption("--gpu")


def find_python(chosen, option, candidates, modules):
    """The interpreter that `option` has chosen, or else the first candidate with the modules."""
    probe = "import importlib.util as u, sys; sys.exit(not all(map(u.find_spec, sys.argv[1:])))"
    for python in filter(None, map(shutil.which, [chosen] if chosen else candidates)):
        if subprocess.run([python, "-I", "-c", probe, *modules], check=False).returncode == 0:
            return Path(python).absolute()  # not resolved: a virtual environment's is a link
    needed = ", ".join(modules)
    if chosen:
        pytest.fail(f"{option}={chosen} is not a Python with {needed}", pytrace=False)
    pytest.skip(f"no Python with {needed}: run `make deps`, or name one with {option}")


@pytest.fixture(scope="session")
def torch_python(pytestconfig, on_gpu):
    """An interpreter with PyTorch and NumPy. That of `make deps` has h5py and Pillow too."""
    installed = [] if on_gpu else [ROOT / ".deps/torch-usual/bin/python"]
    chosen = pytestconfig.getoption("--torch-python")
    return find_python(chosen, "--torch-python", [*installed, sys.executable], ["torch", "numpy"])


@pytest.fixture(scope="session")
def frameworks_python(pytestconfig, request):
    """An interpreter that also has torchvision, the Hugging Face Trainer and Lightning."""
    chosen = pytestconfig.getoption("--frameworks-python")
    candidates = [] if chosen else [request.getfixturevalue("torch_python")]
    modules = ["torch", "torchvision", "transformers", "accelerate", "lightning"]
    return find_python(chosen, "--frameworks-python", candidates, modules)


@pytest.fixture(scope="session")
def sanitizer_runtimes(build):
    """The ASan or TSan runtime that this build needs loaded first; empty in a plain build."""
    listing = subprocess.run(
        ["ldd", build / "libfeedshim.so"], capture_output=True, text=True, check=False
    ).stdout
    return re.findall(r"lib[at]san\.so\S* => (\S+)", listing)


@pytest.fixture(scope="session")
def environment(build, on_gpu, sanitizer_runtimes):
    """environment(shim, env) -> the variables for one run. A None in `env` unsets its name."""

    def make(shim=True, env=None):
        variables = SANITIZER_OPTIONS | {
            name: value for name, value in os.environ.items() if not INHERITED_NOISE.fullmatch(name)
        }
        if not on_gpu:
            folders = [str(build / "fakecuda"), variables.get("LD_LIBRARY_PATH")]
            variables["LD_LIBRARY_PATH"] = ":".join(filter(None, folders))
        preload = sanitizer_runtimes + ([str(build / "libfeedshim.so")] if shim else [])
        if preload:
            variables["LD_PRELOAD"] = ":".join(preload)
        variables |= env or {}
        return {name: str(value) for name, value in variables.items() if value is not None}

    return make


def under_sysroot(sysroot, argv, variables):
    """Rewrites a run to use the sysroot's loader, through qemu if that is for another processor."""
    [loader] = (sysroot / "lib64").glob("ld-linux-*")
    folders = filter(None, [variables.get("LD_LIBRARY_PATH"), str(loader.parent)])
    argv = [str(loader), "--library-path", ":".join(folders), *argv]
    machine = "aarch64" if "aarch64" in loader.name else "x86_64"
    if machine == os.uname().machine:
        return argv
    return [f"qemu-{machine}", "-E", f"LD_PRELOAD={variables.pop('LD_PRELOAD', '')}", *argv]


@pytest.fixture(scope="session")
def launch(environment, pytestconfig):
    """launch(argv, ...) -> CompletedProcess with text output; a hang fails the test.

    Further keywords (cwd, preexec_fn, stderr, ...) go to subprocess.Popen.
    """

    def run(argv, shim=True, env=None, timeout=60, input=None, **popen_options):
        argv = [str(argument) for argument in argv]
        variables = environment(shim, env)
        if sysroot := pytestconfig.getoption("--sysroot"):
            argv = under_sysroot(sysroot, argv, variables)
        defaults = {
            "stdin": subprocess.DEVNULL if input is None else subprocess.PIPE,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "encoding": "utf-8",
            "errors": "backslashreplace",
            "start_new_session": True,
        }
        with subprocess.Popen(argv, env=variables, **defaults | popen_options) as job:
            try:
                stdout, stderr = job.communicate(input, timeout)
            except BaseException as interruption:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(job.pid, signal.SIGKILL)
                job.kill()
                if not isinstance(interruption, subprocess.TimeoutExpired):
                    raise
                output = (interruption.stdout or b"") + (interruption.stderr or b"")
                pytest.fail(
                    f"{shlex.join(argv)} (shim={shim}, env={env}) still ran after {timeout} s:\n"
                    + output.decode(errors="backslashreplace"),
                    pytrace=False,
                )
        return subprocess.CompletedProcess(argv, job.returncode, stdout, stderr)

    return run
