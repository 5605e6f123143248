"""Loops that send their batches on to other processes."""

import multiprocessing
import os
import resource
import time
from pathlib import Path

import torch
from case_support import Numbered, describe, drain
from lifetimes import batches
from resources import batch_files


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


def _send_back_and_end(link):
    multiprocessing.current_process().authkey = b"another"
    link.send(link.recv()[1])


def passed_on_by_one_that_ends():
    torch.multiprocessing.set_sharing_strategy("file_system")
    link, process = _start(_send_back_and_end)
    batch = next(batches())
    link.send(batch)
    process.join()
    link.recv().add_(5)
    return describe(batch)


def _save_later(link):
    link.poll(None)
    time.sleep(0.3)
    Path("saved").write_text(str(int(link.recv().sum())))


def script_ends_before_its_reader():
    """Only multiprocessing's exit handler joins the reader."""
    torch.multiprocessing.set_sharing_strategy("file_system")
    link, far_end = multiprocessing.Pipe()
    multiprocessing.Process(target=_save_later, args=(far_end,)).start()
    batch = next(batches())
    link.send(batch)
    batch += 1
    multiprocessing.util._exit_function()
    return Path("saved").read_text()


def strategy_changes():
    """PyTorch then moves the batch, and so parts it from a child that has inherited it."""
    batch = next(batches())
    link, far_end = multiprocessing.Pipe()
    multiprocessing.Process(
        target=lambda: far_end.send([far_end.recv().sum().item(), batch.sum().item()])
    ).start()
    torch.multiprocessing.set_sharing_strategy("file_system")
    multiprocessing.reduction.ForkingPickler.dumps(batch)
    link.send(batch.add_(1))
    return link.recv()


def _count_storages(link):
    rows = [link.recv() for _ in range(2)]
    link.send(len({row.untyped_storage()._cdata for row in rows}))


def rows_of_one_batch():
    link, _ = _start(_count_storages)
    for row in next(batches()):
        link.send(row)
    return link.recv()


def _cache_and_hand_back_one(link):
    global cache
    cache = list(torch.utils.data.DataLoader(Numbered(20, 1 << 18), num_workers=1))
    link.send(cache[3])
    link.recv()


def sender_ends_with_its_batches():
    """Returns what it handed back, and the MiB of batch memory that this process then keeps."""
    link, far_end = multiprocessing.Pipe()
    process = multiprocessing.Process(target=_cache_and_hand_back_one, args=(far_end,))
    process.start()
    batch = link.recv()
    link.send("end")
    process.join()
    return [batch.unique().tolist(), sum(batch_files([os.getpid()])) >> 20]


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


def queued_before_any_is_read():
    queue = multiprocessing.SimpleQueue()
    for batch in torch.utils.data.DataLoader(Numbered(60, 100), num_workers=1):
        queue.put(batch)
    return [describe(queue.get()) for _ in range(60)]


def message_of_an_ended_sender():
    """By the time that it is read, its memory has held other batches, which are sent on too."""
    relayed, log = multiprocessing.SimpleQueue(), multiprocessing.SimpleQueue()
    iterator = iter(torch.utils.data.DataLoader(Numbered(200, 1000), num_workers=1))
    helper = multiprocessing.Process(target=relayed.put, args=(next(iterator),))
    helper.start()
    helper.join()
    for number in range(18):
        (log.put if number >= 10 else id)(next(iterator))
        time.sleep(0.01)
    try:
        relayed.get()
    except OSError:
        return [describe(log.get()) for _ in range(8)]


def _pass_on(source, target):
    target.put(source.get())


def unread_messages_of_ended_helpers():
    """Returns the MiB of batch memory that is left."""
    for batch in torch.utils.data.DataLoader(Numbered(8, 1 << 18), num_workers=1):
        queues = multiprocessing.SimpleQueue(), multiprocessing.SimpleQueue()
        helper = multiprocessing.Process(target=_pass_on, args=queues)
        helper.start()
        queues[0].put(batch)
        helper.join()
    del batch
    drain(torch.utils.data.DataLoader(Numbered(1, 4), num_workers=1))
    return [sum(batch_files([os.getpid()])) >> 20]
