"""How a batch gets from a worker to the loop: in shared memory that is used again.

sender.py -> (PyTorch's queue) -> receiver.py -> stage.py. The memory itself is in the C files.

The protocol has one message, from a worker to the training process. It is a pickled call of
`receiver.deliver`, with the fetch's cost and either a PackedBatch or, from a worker that has no
arena, the batch itself. It needs no earlier message and no answer: the training process has made
the arena, and gives a block back through the arena's table.
"""

from __future__ import annotations

from typing import NamedTuple


class PackedBatch(NamedTuple):
    """It travels as a plain tuple, which pickles several times faster."""

    arena: int  # its id
    storages: list[tuple[int, int]]  # a block's number and the storage's size
    pickle: bytes | None  # of the batch, naming storages by index. None: it is the last storage
    blocks_made: int
    blocks_reused: int
    lacked_memory: bool  # so some storage is in the pickle, and travels PyTorch's way
