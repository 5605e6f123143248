#!/bin/sh
# Runs one unmodified program without and then with feedshim. Usage: demo.sh BUILD_FOLDER
set -eu

# The loader splits LD_PRELOAD at spaces, so the libraries are named from inside their folder.
cd "${1:?usage: demo.sh BUILD_FOLDER}"
program=examples/driver_loop

if $program 1 1 >/dev/null 2>&1; then
    set -- 300 64
    echo "Running on this machine's GPU."
    caveat=
else
    set -- 60 16 # the smallest batch of which the stock driver is timed on a part
    export LD_LIBRARY_PATH=fakecuda FAKECUDA_PAGEABLE_GBPS=0.5 FAKECUDA_PINNED_GBPS=3.5
    echo "No usable GPU was found, so this runs on the fake driver."
    caveat="The timings are simulated and say nothing about a GPU."
    echo "$caveat"
fi

printf '\n$ %s\n' "$program $*"
without=$($program "$@")
echo "$without"

printf '\n$ %s\n' "LD_PRELOAD=./libfeedshim.so $program $*"
with=$(LD_PRELOAD=./libfeedshim.so $program "$@")
printf '%s\n\n' "$with"

if [ "${with#*checksum}" != "${without#*checksum}" ]; then
    echo "The checksums differ: feedshim changed the result." >&2
    exit 1
fi
echo "Same checksum; ${without%% *} ms a step without feedshim, ${with%% *} ms with it."
[ -z "$caveat" ] || echo "$caveat"
