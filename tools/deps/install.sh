#!/bin/sh
# Installs what is missing for the demo ("demo"), the tests ("test") or all of .ci/run ("ci").
# System packages come from apt. Without root or sudo, the two libraries are unpacked into .deps/
# instead. Python packages that $PYTHON lacks go into .venv/, and PyTorch into .deps/.
set -eu
cd "$(dirname "$0")/../.."

level=${1:-test}
CC=${CC:-cc}
PYTHON=${PYTHON:-python3}
unpacked=$PWD/.deps
required=
optional= # tests that need one of these skip without it

fail() {
    echo "make deps: $*" >&2
    exit 1
}

# need PACKAGE COMMAND... and want PACKAGE COMMAND...: the package is missing if the command fails.
need() {
    package=$1 && shift
    "$@" >/dev/null 2>&1 || required="$required $package"
}

want() {
    package=$1 && shift
    "$@" >/dev/null 2>&1 || optional="$optional $package"
}

has_header() {
    $CC -isystem "$unpacked/usr/include" -include "$1" -fsyntax-only -x c /dev/null
}

has_fuzzer() {
    test -f "$(clang -print-runtime-dir)/libclang_rt.fuzzer-$(uname -m).a"
}

find_missing() {
    need "gcc libc6-dev" has_header stdio.h
    [ "$level" != demo ] || return 0
    need python3 command -v "$PYTHON"
    need check has_header check.h
    need libjansson-dev has_header jansson.h
    want pkg-config command -v pkg-config
    want python3-venv "$PYTHON" -c 'import ensurepip'
    want ca-certificates test -d /etc/ssl/certs
    want git command -v git
    want man-db command -v man
    want openmpi-bin command -v mpirun
    want tmux command -v tmux
    want musl-tools command -v musl-gcc
    want libjemalloc2 sh -c '/sbin/ldconfig -p | grep libjemalloc'
    [ "$level" = ci ] || return 0
    for tool in clang clang-format clang-tidy shellcheck; do
        need "$tool" command -v "$tool"
    done
    need libclang-rt-dev has_fuzzer
    # Ubuntu has it only as a snap.
    grep -qsx ID=debian /etc/os-release && want chromium command -v chromium
    need qemu-user command -v qemu-aarch64
    need gcc-aarch64-linux-gnu command -v aarch64-linux-gnu-gcc
}

# install_packages [sudo]
install_packages() {
    "$@" apt-get -qq update || echo "make deps: going on with the package lists at hand" >&2
    # Ubuntu 22.04 and Debian 11 have no such package: the runtime comes with clang.
    apt-cache show libclang-rt-dev >/dev/null 2>&1 ||
        required=$(echo "$required" | sed 's/ libclang-rt-dev//')
    echo "make deps: installing$required$optional"
    # shellcheck disable=SC2086 # lists of words
    "$@" env DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends \
        $required $optional >/dev/null
}

private_apt() {
    apt-get -qq -o Dir::State::lists="$unpacked/lists" -o Dir::Cache="$unpacked/cache" "$@"
}

# unpack PACKAGE...
unpack() {
    echo "make deps: unpacking $* into .deps/"
    mkdir -p "$unpacked/lists/partial" "$unpacked/cache/archives/partial"
    private_apt update
    (cd "$unpacked/cache" && private_apt download "$@")
    for archive in "$unpacked"/cache/*.deb; do
        dpkg -x "$archive" "$unpacked"
    done
}

unpack_libraries() {
    for package in $required; do
        case $package in
        check | libjansson-dev) ;;
        *) fail "no root and no sudo; ask for: apt-get install$required$optional" ;;
        esac
    done
    unpack check libsubunit-dev libjansson-dev
    libraries=.deps/usr/lib/$($CC -print-multiarch)
    cat >"$unpacked/config.mk" <<CONFIG
ALL_CPPFLAGS += -isystem .deps/usr/include
CHECK_LIBS := $libraries/libcheck_pic.a $libraries/libsubunit.a -lrt
JANSSON_ARCHIVE := $libraries/libjansson.a
JANSSON_LICENSE := .deps/usr/share/doc/libjansson-dev/copyright
export JANSSON_CFLAGS := -isystem \$(CURDIR)/.deps/usr/include
export JANSSON_LIBS := \$(CURDIR)/$libraries/libjansson.a
CONFIG
}

# sudo may ask for a password only where someone can type it.
can_sudo() {
    command -v sudo >/dev/null && { sudo -n true 2>/dev/null || { [ -t 0 ] && sudo -v; }; }
}

install_system() {
    find_missing
    [ -n "$required$optional" ] || return 0
    if ! command -v apt-get >/dev/null; then
        [ -z "$required" ] || fail "no apt-get here; install your system's equivalents of:$required"
    elif [ "$(id -u)" = 0 ]; then
        install_packages
        return
    elif can_sudo; then
        install_packages sudo
        return
    elif [ -n "$required" ]; then
        unpack_libraries
    fi
    [ -z "$optional" ] || echo "make deps: some tests will be skipped without:$optional"
}

# Unpacked and never installed, which would start both as services.
unpack_prometheus() {
    missing=
    for tool in promtool prometheus-node-exporter; do
        (PATH=$PATH:$unpacked/usr/bin && command -v "$tool" >/dev/null) || missing=yes
    done
    [ -n "$missing" ] && command -v apt-get >/dev/null || return 0
    promtool=prometheus # before Debian 13 it has no package of its own
    apt-cache show promtool 2>/dev/null | grep -q . && promtool=promtool
    unpack "$promtool" prometheus-node-exporter ||
        echo "make deps: the tests that need promtool and node_exporter will be skipped"
}

make_venv() {
    if "$PYTHON" -c 'import ensurepip' 2>/dev/null; then
        "$PYTHON" -m venv --system-site-packages .venv
    else
        "$PYTHON" -m venv --system-site-packages --without-pip .venv
        unpack python3-pip-whl
        set -- "$unpacked"/usr/share/python-wheels/pip-*.whl
        .venv/bin/python "$1/pip" install -q "$1"
    fi
}

install_python() {
    modules=pytest,xdist,build,hatchling.build
    set -- 'pytest>=7' pytest-xdist build 'hatchling>=1.27'
    if [ "$level" = ci ]; then
        modules=$modules,ruff,mypy
        set -- "$@" ruff mypy
    fi
    # With -I, or the build/ folder would pass for the module of that name.
    if "$PYTHON" -I -c "import $modules" 2>/dev/null; then
        return
    fi
    .venv/bin/python -m pip --version >/dev/null 2>&1 || make_venv
    echo "make deps: installing $* into .venv/"
    .venv/bin/python -m pip install -q --disable-pip-version-check "$@"
}

install_pytorch() {
    PYTHON=$PYTHON tools/deps/pytorch.sh || {
        [ "$level" != ci ] || fail "PyTorch could not be installed"
        echo "make deps: PyTorch could not be installed, so the tests that need it will be skipped"
    }
}

# From conda-forge, PyTorch needs nothing of the rest, so it is installed meanwhile.
pytorch_job=
if [ "$level" != demo ] && { command -v micromamba || command -v mamba || command -v conda; } >/dev/null; then
    install_pytorch &
    pytorch_job=$!
    trap wait EXIT
fi
install_system
[ "$level" != demo ] || exit 0
unpack_prometheus
install_python
if [ -n "$pytorch_job" ]; then wait "$pytorch_job"; else install_pytorch; fi
.venv/bin/python -m pip --version >/dev/null 2>&1 && with_pip=.venv/bin/python
tools/deps/cuda.sh "${with_pip:-$PYTHON}"
