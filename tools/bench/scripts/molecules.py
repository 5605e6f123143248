# mypy: allow-subclassing-any
"""A graph network on molecules with PyG: batch 128, no workers."""

from __future__ import annotations

from typing import Any

import torch
from harness.trial import Trial
from torch import nn
from torch_geometric.data import Batch, Data, InMemoryDataset
from torch_geometric.loader import DataLoader
from torch_geometric.nn import GINEConv, global_add_pool

from .parts import plain

ATOM_FEATURES, BOND_FEATURES, HIDDEN, LAYERS = 11, 4, 128, 4


class Molecules(InMemoryDataset):
    """Stored as PyG stores QM9: all graphs end to end. 9 to 29 atoms, with twice as many edges."""

    def __init__(self, count: int) -> None:
        super().__init__()
        atoms = torch.randint(9, 30, (count,))
        starts = torch.cat([atoms.new_zeros(1), atoms.cumsum(0)])
        atoms_by_edge = atoms.repeat_interleave(2 * atoms)
        self.data = Data(
            x=torch.rand(int(starts[-1]), ATOM_FEATURES),
            edge_index=torch.randint(2**20, (2, len(atoms_by_edge))) % atoms_by_edge,
            edge_attr=torch.rand(len(atoms_by_edge), BOND_FEATURES),
            y=torch.randint(2, (count,)),
        )
        edges, graphs = 2 * starts, torch.arange(count + 1)
        self.slices = {"x": starts, "edge_index": edges, "edge_attr": edges, "y": graphs}


class Network(nn.Module):
    def __init__(self, trial: Trial) -> None:
        super().__init__()
        self.embed, self.head = nn.Linear(ATOM_FEATURES, HIDDEN), nn.Linear(HIDDEN, 2)
        updates = (plain.mlp(trial, HIDDEN, HIDDEN, HIDDEN) for _ in range(LAYERS))
        self.layers = nn.ModuleList(GINEConv(each, edge_dim=BOND_FEATURES) for each in updates)

    def forward(self, graphs: Batch) -> Any:
        atoms = self.embed(graphs.x)
        for layer in self.layers:
            atoms = layer(atoms, graphs.edge_index, graphs.edge_attr).relu()
        return self.head(global_add_pool(atoms, graphs.batch))


def main(trial: Trial) -> None:
    batch, count = trial.size((128, 130_000), (4, 4000))
    dataset = Molecules(count)
    loop = plain.beginners_loop(trial, Network(trial).to(trial.device))

    def upload(graphs: Batch) -> tuple[Batch, torch.Tensor]:
        graphs = graphs.to(trial.device)
        return graphs, graphs.y

    example = upload(Batch.from_data_list([dataset[index] for index in range(batch)]))
    loop.train(loop.loader(dataset, batch, trial.workers(0, tuned=4), DataLoader), example, upload)
