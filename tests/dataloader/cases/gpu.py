"""The driver's calls for a training step, on the fake driver or a real one."""

import ctypes
import os
import threading
import zlib
from ctypes import byref, c_size_t, c_uint64, c_void_p

import pinning_stand_in
import torch
from torch.multiprocessing.reductions import StorageWeakRef

BUFFER = 8 << 20


class Gpu:
    def __init__(self, on_gpu):
        self.steps = ctypes.CDLL(os.environ["STEPS_LIBRARY"])
        self.driver = ctypes.CDLL("libcuda.so.1")
        self.steps.steps_init()
        self.steps.steps_load()
        self.context = c_void_p()
        self.call("cuCtxGetCurrent", byref(self.context))
        self.buffer = self.allocate(BUFFER)
        self._result = ctypes.create_string_buffer(BUFFER)
        self._pinned = {}
        if on_gpu:
            torch.cuda.init()
        else:
            self._pin_with_the_fake_driver()

    def call(self, name, *arguments):
        result = getattr(self.driver, name)(*arguments)
        assert result == 0, f"{name} gave {result}"

    def allocate(self, size):
        address = c_uint64()
        self.call("cuMemAlloc_v2", byref(address), c_size_t(size))
        return address

    def upload(self, tensor, to=None, stream=None):
        source, size = c_void_p(tensor.data_ptr()), c_size_t(size_of(tensor))
        self.call("cuMemcpyHtoDAsync_v2", to or self.buffer, source, size, stream)

    def compute(self, microseconds=2000):
        self.steps.steps_launch(microseconds)

    def holds(self, tensor, at=None):
        """Waits for the GPU, and compares its bytes with the tensor's."""
        size = size_of(tensor)
        self.call("cuCtxSynchronize")
        self.call("cuMemcpyDtoH_v2", self._result, at or self.buffer, c_size_t(size))
        return zlib.crc32(memoryview(self._result)[:size]) == zlib.crc32(tensor.numpy())

    def _pin_with_the_fake_driver(self):
        """In place of PyTorch's caching allocator of pinned memory."""
        pinning_stand_in.install()
        resize, lock = torch.UntypedStorage.resize_, threading.Lock()

        def resize_pinned(storage, size):
            if not pinning_stand_in.is_pinned(torch.empty(0).set_(storage)):
                return resize(storage, size)
            with lock:  # each loader has a pinning thread
                return take_block(size)

        def take_block(size):
            address = next((at for at, user in self._pinned.items() if user.expired()), None)
            if address is None:
                self.call("cuCtxSetCurrent", self.context)
                self.call("cuMemHostAlloc", byref(fresh := c_void_p()), c_size_t(BUFFER), 0)
                address = fresh.value
            memory = (ctypes.c_char * size).from_address(address)
            storage = torch.frombuffer(memory, dtype=torch.uint8).untyped_storage()
            self._pinned[address] = StorageWeakRef(storage)
            return storage

        torch.UntypedStorage.resize_ = resize_pinned


def size_of(tensor):
    return tensor.numel() * tensor.element_size()
