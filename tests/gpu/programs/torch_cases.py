"""PyTorch programs. Each yields tensors that must not depend on feedshim."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import cases
import torch
from torch import distributed, nn

DEVICE = "cuda"
MIB = 2**20
BUSY_CYCLES = 40_000_000  # about 20 ms


def host(seed, *shape):
    return torch.from_numpy(cases.whole_numbers(seed, *shape))


def keep_busy():
    torch.cuda._sleep(BUSY_CYCLES)


def copies():
    for seed, size in enumerate((4096, MIB + 1, 3 * MIB - 7, 40 * MIB + 5, 150 * MIB)):
        generator = torch.Generator().manual_seed(seed)
        source = torch.randint(255, (size + 1,), dtype=torch.uint8, generator=generator)[1:]
        idle = source.to(DEVICE)
        keep_busy()
        behind_work = source.to(DEVICE)
        assert torch.equal(idle.cpu(), source)
        yield behind_work + idle


def non_blocking():
    """One source and one destination, each reused as soon as a pageable upload allows."""
    source, batch = torch.empty(4 * MIB), torch.empty(4 * MIB, device=DEVICE)
    total = torch.zeros_like(batch)
    batches = [host(seed, 4 * MIB) for seed in range(8)]
    for values in batches:
        source.copy_(values)
        keep_busy()
        batch.copy_(source, non_blocking=True)
        source.fill_(99)
        keep_busy()
        total += batch
    assert torch.equal(total.cpu(), sum(batches))
    yield total


def threads_and_streams():
    def work(seed):
        with torch.cuda.stream(torch.cuda.Stream()):
            total = torch.zeros(2 * MIB, device=DEVICE)
            for step in range(4):
                keep_busy()
                total = 2 * total + host(10 * seed + step, 2 * MIB).to(DEVICE)
            return total.cpu()

    with ThreadPoolExecutor(4) as pool:
        yield from pool.map(work, range(4))


def train(wrap=lambda model: model, first_seed=0):
    torch.manual_seed(0)
    layers = [nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16), nn.ReLU(), nn.Conv2d(16, 16, 3, stride=4)]
    model = wrap(nn.Sequential(*layers, nn.Flatten(), nn.Linear(16 * 31 * 31, 64)).to(DEVICE))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.001)
    losses = []
    for seed in range(first_seed, first_seed + 6):
        images = host(seed, 64, 3, 128, 128)
        keep_busy()
        loss = model(images.to(DEVICE)).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.detach())
    return [torch.stack(losses), *model.parameters()]


def cudnn():
    assert torch.backends.cudnn.is_acceptable(torch.ones(1, device=DEVICE))
    return train()


def cusparse():
    left, right = (host(seed, 2048, 2048) for seed in (1, 2))
    sparse = (left * (left == 3) * (right == 3)).to_sparse_csr().to(DEVICE)
    yield sparse @ right.to(DEVICE)
    # Sparse times sparse reads sizes back to the host in the middle of the product.
    yield (sparse @ sparse).to_dense()


def profiler():
    launches = 7
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for seed in range(launches):
            result = host(seed, 2 * MIB).to(DEVICE).neg()
        torch.cuda.synchronize()
    names = [
        event.name
        for event in profile.events()
        if event.device_type == torch.autograd.DeviceType.CUDA
    ]
    assert sum("neg" in name for name in names) == launches, names
    yield result


def layer(inputs, weights):
    return (inputs @ weights + 1).relu() * 2


def cuda_graph():
    weights, inputs = host(0, 512, 512).to(DEVICE), host(1, 8192, 512).to(DEVICE)
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        layer(inputs, weights)
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        keep_busy()
        outputs = layer(inputs, weights)
    results = []
    for batch in [host(seed, 8192, 512) for seed in range(2, 6)]:
        inputs.copy_(batch)
        graph.replay()
        results.append(outputs.clone())
    return results


def compiled():
    function = torch.compile(layer, mode="reduce-overhead")
    weights = host(0, 512, 512).to(DEVICE)
    for seed in range(1, 6):
        inputs = host(seed, 8192, 512).to(DEVICE)
        outputs = function(inputs, weights).clone()
        assert torch.equal(outputs, layer(inputs, weights))
        yield outputs
    assert not torch._dynamo.utils.counters["inductor"]["cudagraph_skips"]


def expandable_segments():
    """Tensors that span several of the allocator's mappings, before and after some are unmapped."""
    for seed in range(3):
        tensors = [host(seed, size * MIB + 1).to(DEVICE) for size in (7, 18, 11)]
        assert any(segment["is_expandable"] for segment in torch.cuda.memory_snapshot())
        del tensors[1]
        torch.cuda.empty_cache()
        keep_busy()
        yield from [*tensors, host(seed + 5, 25 * MIB).to(DEVICE)]


def load(start_method):
    torch.multiprocessing.set_sharing_strategy(os.environ["SHARING_STRATEGY"])
    torch.ones(1, device=DEVICE)  # the workers start from a process that uses CUDA
    loader = torch.utils.data.DataLoader(
        torch.utils.data.TensorDataset(host(0, 128, MIB // 4)),
        batch_size=32,
        num_workers=2,
        multiprocessing_context=start_method,
        persistent_workers=start_method == "spawn",
        worker_init_fn=share_as_the_parent_does,
    )
    total = torch.zeros(32, MIB // 4, device=DEVICE)
    for _ in range(2):
        for (batch,) in loader:
            keep_busy()
            total = 2 * total + batch.to(DEVICE)
    yield total


def share_as_the_parent_does(_worker):
    torch.multiprocessing.set_sharing_strategy(os.environ["SHARING_STRATEGY"])


def data_parallel(backend):
    torch.cuda.set_device(0)
    distributed.init_process_group(backend)
    results = train(nn.parallel.DistributedDataParallel, first_seed=100 * distributed.get_rank())
    torch.cuda.synchronize()
    distributed.destroy_process_group()
    return results


forked_workers = partial(load, "fork")
spawned_workers = partial(load, "spawn")
ddp_nccl = partial(data_parallel, "nccl")
ddp_gloo = partial(data_parallel, "gloo")

if __name__ == "__main__":
    torch.backends.cudnn.deterministic = True
    cases.run(globals(), lambda tensor: tensor.detach().cpu().numpy())
