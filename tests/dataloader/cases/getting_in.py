"""When the layer starts, and when it keeps out. Also a script, for a fresh interpreter: so this
module imports PyTorch late."""

import ctypes
import os
import sys
import threading
import warnings


def start_cuda():
    assert ctypes.CDLL("libcuda.so.1").cuInit(0) == 0


def loop(**settings):
    import torch

    samples = [torch.full((16384,), float(index)) for index in range(8)]
    settings = {"num_workers": 1, "multiprocessing_context": "fork"} | settings
    return [batch.sum().item() for batch in torch.utils.data.DataLoader(samples, 2, **settings)]


def traces():
    """What a program could find of the layer."""
    from torch.utils.data import DataLoader

    return {
        "batches": loop(),
        "module": "_feedshim" in sys.modules,
        "finders": [type(each).__name__ for each in sys.meta_path],
        "hook": DataLoader._get_iterator.__module__,
    }


def cuda_starts_on_another_thread():
    thread = threading.Thread(target=start_cuda)
    thread.start()
    thread.join()
    return loop()


def iterator_is_older_than_cuda():
    from case_support import Numbered, drain
    from torch.utils.data import DataLoader

    loader = DataLoader(Numbered(), 2, num_workers=1)
    older = iter(loader)
    start_cuda()
    return [drain(older), drain(loader)]


def _replace_iterator(dataloader):
    stock = dataloader._MultiProcessingDataLoaderIter
    dataloader._MultiProcessingDataLoaderIter = type("Theirs", (stock,), {"__module__": "theirs"})


def _wrap_get_iterator(dataloader):
    stock = dataloader.DataLoader._get_iterator
    dataloader.DataLoader._get_iterator = lambda self: stock(self)


def _drop_get_iterator(dataloader):
    dataloader.DataLoader.__iter__ = dataloader.DataLoader._get_iterator
    del dataloader.DataLoader._get_iterator


def _drop_single_process_iterator(dataloader):
    del dataloader._SingleProcessDataLoaderIter


def _drop_pinning_module(dataloader):
    del dataloader._utils.pin_memory
    sys.modules["torch.utils.data._utils.pin_memory"] = None


def _copy_storage_slices(dataloader):
    stock = dataloader.torch.UntypedStorage.__getitem__
    dataloader.torch.UntypedStorage.__getitem__ = lambda *arguments: stock(*arguments).clone()


def unexpected_pytorch(change):
    from torch.utils.data import dataloader

    globals()[f"_{change}"](dataloader)
    start_cuda()
    return loop()


def _with_warnings(action):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        warnings.filterwarnings("ignore", ".*multi-threaded")  # so is any process that uses CUDA
        return [action(), [str(each.message) for each in caught]]


def warnings_of_a_loop():
    return _with_warnings(loop)


def compiled_loop():
    import torch
    from case_support import Numbered

    graphs = []

    def backend(graph, inputs):
        graphs.append([node.name for node in graph.graph.nodes if "call" in node.op])
        return graph

    @torch.compile(backend=backend)
    def epoch(loader):
        iterator = iter(loader)
        total = next(iterator).cos().sum()
        for batch in iterator:
            total = total + batch.sin().sum()
        return total

    loaders = [torch.utils.data.DataLoader(Numbered(8), 2, num_workers=n) for n in (1, 0, 1)]
    loaders[2] = iter(loaders[2])
    if torch.__version__ < "2.1":  # its own workers crash if compiled code starts them
        loaders[0] = iter(loaders[0])
    return [_with_warnings(lambda: [epoch(loader).item() for loader in loaders]), graphs]


class StartsCudaOnImport:
    def __init__(self, module):
        self.module = module

    def find_spec(self, name, path=None, target=None):
        if name == self.module:
            start_cuda()


if __name__ == "__main__":
    when, *folders = sys.argv[1:]
    sys.path += folders
    variables = dict(os.environ)
    if when == "before":
        start_cuda()
        assert "_feedshim" in sys.modules and "torch" not in sys.modules
        assert dict(os.environ) == variables
    else:
        sys.meta_path.insert(0, StartsCudaOnImport(when))
    print(loop())
