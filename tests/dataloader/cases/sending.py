"""Loops that send their batches on to other processes."""

import multiprocessing
import os
import resource

import torch
from case_support import Numbered, describe, drain
from lifetimes import batches


def _start(target, method="fork"):
    context = multiprocessing.get_context(method)
    link, far_end = context.Pipe()
    process = context.Process(target=target, args=(far_end,), daemon=True)
    process.start()
    return link, process


def _keep_and_look(link):
    batch = link.recv()
    batch[0, 0] = -1
    link.send("has it")
    link.recv()
    link.send(describe(batch))


def outlives_the_senders_use(strategy, size, method="fork"):
    torch.multiprocessing.set_sharing_strategy(strategy)
    link, _ = _start(_keep_and_look, method)
    iterator = batches(size)
    batch = next(iterator)
    older_array = batch.numpy()
    link.send(batch)
    link.recv()
    written = [batch[0, 0].item(), older_array[0, 0].item()]
    del batch, older_array
    drain(iterator)
    link.send("look")
    return [written, link.recv()]


def _discard(queue):
    while queue.get() is not None:
        pass


def writes_beside_sends(strategy, size):
    """A queue pickles on a thread of its own. Returns how many writes were lost."""
    torch.multiprocessing.set_sharing_strategy(strategy)
    queue = multiprocessing.Queue()
    process = multiprocessing.Process(target=_discard, args=(queue,))
    process.start()
    lost = 0
    for batch in torch.utils.data.DataLoader(Numbered(600, size), 4, num_workers=1):
        queue.put(batch)
        lost += not bool((batch.mul_(0).add_(3).sub_(2) == 1).all())
    queue.put(None)
    process.join()
    return lost


def _send_back(link):
    batch = link.recv()
    link.send([batch.is_shared(), batch[1]])
    link.recv()
    link.send(describe(batch))


def sent_there_and_back(strategy):
    torch.multiprocessing.set_sharing_strategy(strategy)
    link, _ = _start(_send_back)
    iterator = batches()
    batch = next(iterator)
    link.send(batch)
    is_shared, row = link.recv()
    row += 5
    seen = describe(batch)
    del batch
    drain(iterator)
    link.send("look")
    return [is_shared, seen, link.recv(), describe(row)]


def _send_and_end(link):
    batch = next(batches())
    link.send(batch)
    batch += 7


def sender_ends_first():
    """Only the file_system strategy allows it."""
    torch.multiprocessing.set_sharing_strategy("file_system")
    torch.zeros(1).share_memory_()  # so that the manager of shared memory outlives the sender
    link, far_end = multiprocessing.Pipe()
    process = multiprocessing.Process(target=_send_and_end, args=(far_end,))
    process.start()
    process.join()
    return link.recv().unique().tolist()


def _collect(link):
    kept = list(iter(link.recv, None))
    link.send(
        [[int(each) for some in kept for each in some], len(os.listdir("/proc/self/fd")) < 40]
    )


def receiver_keeps_all(epochs):
    torch.multiprocessing.set_sharing_strategy("file_system")
    resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
    link, _ = _start(_collect)
    for _ in range(epochs):
        link.send(list(torch.utils.data.DataLoader(Numbered(100, 1), num_workers=2)))
    link.send(None)
    return link.recv()
