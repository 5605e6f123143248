"""When the layer starts, and when it keeps out. Also a script, for a fresh interpreter: so this
module imports PyTorch late."""

import ctypes
import multiprocessing
import os
import resource
import signal
import sys
import threading
import types
import warnings
from multiprocessing import queues, reduction


def start_cuda():
    assert ctypes.CDLL("libcuda.so.1").cuInit(0) == 0


def loop(**settings):
    import torch

    samples = [torch.full((16384,), float(index)) for index in range(8)]
    settings = {"num_workers": 1, "multiprocessing_context": "fork"} | settings
    return [batch.sum().item() for batch in torch.utils.data.DataLoader(samples, 2, **settings)]


def traces():
    """What a program could find of the layer."""
    from torch.utils.data.dataloader import _BaseDataLoaderIter

    return {
        "batches": loop(),
        "module": "_feedshim" in sys.modules,
        "finders": [type(each).__name__ for each in sys.meta_path],
        "hook": _BaseDataLoaderIter.__next__.__globals__["__name__"],
    }


def cuda_starts_on_another_thread():
    thread = threading.Thread(target=start_cuda)
    thread.start()
    thread.join()
    return loop()


def iterator_is_older_than_cuda(persistent):
    from case_support import Numbered, drain
    from torch.utils.data import DataLoader

    loader = DataLoader(Numbered(), 2, num_workers=1, persistent_workers=persistent)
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


def _bypass_the_loader(dataloader):
    """As fastai does, with a stand-in that lacks most of a loader's attributes."""

    def iterate(loader):
        hidden = ("batch_size", "batch_sampler", "sampler")
        names = [name for name in dir(loader) if name not in hidden and not name.startswith("__")]
        stand_in = types.SimpleNamespace(**{name: getattr(loader, name) for name in names})
        stand_in.multiprocessing_context = multiprocessing  # the module
        return dataloader._MultiProcessingDataLoaderIter(stand_in)

    dataloader.DataLoader.__iter__ = iterate


def _drop_base_iterator(dataloader):
    del dataloader._BaseDataLoaderIter


def _drop_pinning_module(dataloader):
    del dataloader._utils.pin_memory
    sys.modules["torch.utils.data._utils.pin_memory"] = None


def _drop_dlpack(dataloader):
    del dataloader.torch._C._from_dlpack


def _look_at_fetched_batches(dataloader):
    """As a library's own copy of the worker's loop may."""

    def worker_loop(*arguments):
        create = dataloader._DatasetKind.create_fetcher

        def create_fetcher(*arguments):
            fetch = create(*arguments).fetch
            return types.SimpleNamespace(fetch=lambda indices: fetch(indices).clone())

        dataloader._DatasetKind.create_fetcher = create_fetcher
        stock(*arguments)

    stock, dataloader._utils.worker._worker_loop = (
        dataloader._utils.worker._worker_loop,
        worker_loop,
    )


def _replace_pickler(dataloader):
    queues._ForkingPickler = type("Theirs", (reduction.ForkingPickler,), {})


def _wrap_reducer(dataloader):
    torch = dataloader.torch
    stock = torch.multiprocessing.reductions.reduce_storage
    reduction.register(torch.UntypedStorage, lambda storage: stock(storage))


def _limit_file_size(dataloader):
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 30, 1 << 30))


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


def places_of_warnings():
    """PyTorch's own, from each function that the layer wraps, and a dataset's at every depth."""
    from torch.utils.data import DataLoader, IterableDataset

    class TooLong(IterableDataset):
        def __len__(self):
            return 1

        def __iter__(self):
            for depth in range(1, 7):
                warnings.warn("from the dataset", stacklevel=depth)
                yield depth

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        warnings.filterwarnings("ignore", ".*multi-threaded")
        loader = DataLoader(TooLong(), pin_memory=True)
        assert len(loader) == 1
        for _ in loader:
            pass
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        list(DataLoader(range(2), num_workers=2))
    return [[os.path.basename(each.filename), each.lineno] for each in caught]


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
