#!/bin/sh
# pytorch.sh [usual|oldest|newest]: installs a PyTorch for the tests, in a folder of .deps/.
# "usual" comes with the Hugging Face Trainer and Lightning. conda-forge's CPU builds are preferred:
# PyPI's bring several GB of CUDA libraries. "newest" is PyPI's all the same, since conda-forge is
# months behind with both PyTorch and its builds for a new Python.
set -eu
cd "$(dirname "$0")/../.."

PYTHON=${PYTHON:-python3}
kind=${1:-usual}
prefix=$PWD/.deps/torch-$kind
case $kind in
usual) set -- pytorch-cpu nomkl torchvision transformers accelerate lightning numpy h5py pillow pip ;;
oldest) set -- 'python=3.9' 'pytorch-cpu=2.0' 'numpy<2' h5py 'pillow=10' torchvision ;;
newest) set -- 'python=3.15' uv ;;
*) echo "pytorch.sh: '$kind' is not one of usual, oldest and newest" >&2 && exit 2 ;;
esac

has_everything() {
    "$PYTHON" -I -c 'import importlib.util as u, sys; sys.exit(not all(map(u.find_spec, sys.argv[1:])))' \
        torch torchvision numpy h5py PIL transformers accelerate lightning monai webdataset torchdata \
        cv2 pandas timm
}

# uv takes a third of pip's time. Triton is a fifth of the bytes, and only compiles for a GPU. The
# import proves the install, and leaves bytecode for just the modules that tests load.
add_newest_wheels() {
    echo triton | "$prefix/bin/uv" pip install --quiet --no-cache --python "$prefix/bin/python" \
        --excludes /dev/stdin torch torchvision numpy pillow
    "$prefix/bin/python" -I -c 'import torch, torch._dynamo, PIL.Image'
}

if [ -e "$prefix/.complete" ] || { [ "$kind" = usual ] && has_everything; }; then
    exit 0
fi

echo "make deps: installing PyTorch into .deps/torch-$kind/"
rm -rf "$prefix" # what an interrupted run left
mkdir -p .deps
if installer=$(command -v micromamba || command -v mamba || command -v conda); then
    "$installer" create --yes --quiet --prefix "$prefix" --override-channels \
        --channel conda-forge "$@"
    [ "$kind" != newest ] || add_newest_wheels
    # conda-forge's 2.14.1 leaves out this permission, without which the file_system strategy fails.
    find -L "$prefix"/lib/python3*/site-packages/torch/bin -name torch_shm_manager -exec chmod +x {} +
elif [ "$kind" = usual ]; then
    "$PYTHON" -m venv "$prefix"
    "$prefix/bin/python" -m pip install -q --disable-pip-version-check \
        torch torchvision numpy h5py pillow transformers accelerate lightning
else
    echo "pytorch.sh: the $kind PyTorch needs micromamba, mamba or conda" >&2
    exit 1
fi
# Libraries with loaders, readers or transforms of their own. They need nothing more for what the tests use.
[ "$kind" != usual ] || "$prefix/bin/python" -m pip install -q --disable-pip-version-check \
    --root-user-action=ignore --no-deps --no-compile monai webdataset braceexpand torchdata \
    opencv-python-headless pandas python-dateutil six timm
touch "$prefix/.complete"
