"""A loop over a slow DataLoader without workers. Prints its sum, and who fetched the samples.

With the argument "cuda" it computes on the GPU. Without, it only starts the driver, since PyTorch
cannot run on the fake one.
"""

import ctypes
import json
import os
import sys
import time

import torch
from torch.utils.data import DataLoader, Dataset

MAIN_PID = os.getpid()


class Slow(Dataset):
    def __len__(self):
        return 640

    def __getitem__(self, index):
        time.sleep(0.004)
        return torch.full((3, 64, 64), float(index)), os.getpid() != MAIN_PID


def start_fake_driver():
    cuda = ctypes.CDLL("libcuda.so.1")
    context, memory = ctypes.c_void_p(), ctypes.c_uint64()
    assert cuda.cuInit(0) == cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    assert cuda.cuCtxSetCurrent(context) == cuda.cuMemAlloc_v2(ctypes.byref(memory), 4096) == 0


if __name__ == "__main__":
    device = sys.argv[1] if len(sys.argv) > 1 else "cpu"
    if device == "cpu":
        start_fake_driver()
    total = torch.zeros((), dtype=torch.float64, device=device)
    from_workers = 0
    for images, in_worker in DataLoader(Slow(), batch_size=8):
        total += images.to(device).sum(dtype=torch.float64)
        from_workers += int(in_worker.sum())
    print(json.dumps({"total": total.item(), "from_workers": from_workers}))
