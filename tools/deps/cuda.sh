#!/bin/sh
# Puts NVIDIA's own files into .deps/cuda/, for the tests that hold feedshim against them without a
# GPU: the newest cuda.h, runtimes from 11.8 on, cuda-bindings, and the driver's library. About
# 60 MB are downloaded, once; remove the folder to move to the newest releases. $1 is a Python that
# has pip. What cannot be had is left out, and its tests skip.
set -eu
cd "$(dirname "$0")/../.."

python=$1
folder=$PWD/.deps/cuda
mkdir -p "$folder"

# fetch NAME COMMAND...: the command fills $folder/partial, which then becomes $folder/NAME.
fetch() {
    name=$1 && shift
    [ ! -d "$folder/$name" ] || return 0
    echo "make deps: fetching .deps/cuda/$name"
    rm -rf "$folder/partial"
    if "$@"; then
        mv "$folder/partial" "$folder/$name"
    else
        echo "make deps: some tests will be skipped without .deps/cuda/$name" >&2
    fi
}

wheels() {
    "$python" -m pip install -q --disable-pip-version-check --no-deps --no-compile \
        --only-binary :all: --target "$folder/partial" "$@"
}

# conda-forge's cuda-compat is the library of a real driver.
driver() {
    installer=$(command -v micromamba || command -v mamba || command -v conda) &&
        "$installer" create --yes --quiet --prefix "$folder/partial" --override-channels \
            --channel conda-forge cuda-compat >/dev/null
}

fetch newest wheels nvidia-cuda-runtime
fetch 13.2 wheels 'nvidia-cuda-runtime==13.2.*'
fetch 13.0 wheels 'nvidia-cuda-runtime==13.0.*'
fetch 12.9 wheels 'nvidia-cuda-runtime-cu12==12.9.*'
fetch 12.1 wheels 'nvidia-cuda-runtime-cu12==12.1.*'
fetch 11.8 wheels 'nvidia-cuda-runtime-cu11==11.8.*'
fetch bindings wheels cuda-bindings cuda-pathfinder
fetch driver driver
