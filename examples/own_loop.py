"""MDCNS inside a training loop of your own, with your own models and padded batches."""

import torch
from torch import Tensor, nn

from nsbench.samplers import MDCNS, Step

ITEMS, PADDING = 201, 0


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.items = nn.Embedding(ITEMS, 32, padding_idx=PADDING)
        self.gru = nn.GRU(32, 32, batch_first=True)

    def forward(self, history: Tensor) -> tuple[Tensor, Tensor]:
        return self.gru(self.items(history))[0][:, -1], self.items.weight


torch.manual_seed(0)
model, peer, sampler = Model(), Model(), MDCNS(tau=0.7)
optimiser = torch.optim.Adam([*model.parameters(), *peer.parameters()], lr=0.02)

for number in range(60):
    # Synthetic data: each item is followed by the next.
    sequences = torch.randint(1, ITEMS - 5, (256, 1)) + torch.arange(5)
    history, targets = nn.functional.pad(sequences[:, :-1], (2, 0), value=PADDING), sequences[:, -1]

    queries, table = model(history)
    step = Step.from_tensors(queries, table, targets, history, padding=PADDING, peer=peer(history))
    loss = sampler.loss(step)
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    if number % 20 == 19:
        accuracy = ((queries @ table.T).argmax(1) == targets).float().mean()
        print(f"step {number + 1}: loss {loss.item():.2f}, accuracy {accuracy:.2f}")
