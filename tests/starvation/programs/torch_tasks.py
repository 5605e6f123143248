"""Real PyTorch compiles, saves and loads between kernels. Tests find lines by tag."""

import io
import time

import framework
import torch

framework.start()
model = torch.nn.Sequential(*(torch.nn.Linear(8, 8) for _ in range(20)))
weights = model.state_dict()
compiled = torch.compile(lambda batch: model(batch), backend="eager")
framework.launch(10)
compiled(torch.ones(8))  # tag: compile
end = time.perf_counter() + 0.4
while time.perf_counter() < end:
    torch.save(model, io.BytesIO())  # tag: save
    framework.launch(10)
end += 0.15
while time.perf_counter() < end:
    model.load_state_dict(weights)  # tag: load
    framework.launch(10)
end += 0.6
while time.perf_counter() < end:
    model(torch.ones(8))  # tag: forward
    framework.launch(10)
