"""A small PyTorch model with a shared module, a buffer, an op of two outputs and a branch."""

import torch
from torch import nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = nn.Sequential(nn.Linear(4, 4), nn.ReLU())
        self.shared = nn.Linear(2, 2, bias=False)
        self.register_buffer("scale", torch.ones(2))

    def forward(self, x):
        left, right = self.blocks(x).split(2, dim=1)
        total = self.shared(left) + self.shared(right) * self.scale
        return torch.cond(total.sum() > 0, torch.sin, torch.cos, (total,))
