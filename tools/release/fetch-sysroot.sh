#!/bin/sh
# fetch-sysroot.sh x86_64|aarch64 LINK: makes LINK lead to glibc 2.28, from conda-forge.
set -eu

machine=$1
link=$2
case $machine in
x86_64) package=sysroot_linux-64 ;;
aarch64) package=sysroot_linux-aarch64 ;;
*) echo "feedshim has no release build for $machine" >&2 && exit 1 ;;
esac

installer=$(command -v micromamba || command -v mamba || command -v conda) || {
    cat >&2 <<MESSAGE
A release is built against glibc 2.28, and no micromamba, mamba or conda is here to fetch it.
Install one of them, or name a folder that has that glibc in lib64/ and usr/:
    make release SYSROOT=FOLDER     (SYSROOT=/ in a manylinux_2_28 or RHEL 8 container)
Plain \`make\` builds for this machine without it.
MESSAGE
    exit 1
}

mkdir -p "$(dirname "$link")"
prefix=$(cd "$(dirname "$link")" && pwd)/conda-$machine
rm -rf "$prefix" # what an interrupted run left
"$installer" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
    "$package=2.28"
ln -sfn "conda-$machine/$machine-conda-linux-gnu/sysroot" "$link"
