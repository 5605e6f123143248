"""How a batch gets from a worker to the training process: in shared memory that is used again.

worker.py -> sender.py -> (PyTorch's queue) -> receiver.py -> pinning.py
"""
