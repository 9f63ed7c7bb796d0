"""Small PyTorch models. `Net` has a shared module, a buffer, an op of two outputs and a branch."""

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


class Block(nn.Module):
    def __init__(self, before, after):
        super().__init__()
        self.path = nn.Sequential(nn.Conv2d(before, after, 3, 2, 1), nn.BatchNorm2d(after), nn.ReLU())
        self.skip = nn.Conv2d(before, after, 1, 2, bias=False)

    def forward(self, x):
        return torch.relu(self.path(x) + self.skip(x))


def resnet():
    ends = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 10)
    model = nn.Sequential(nn.Conv2d(3, 16, 7, 2, 3), nn.MaxPool2d(2), Block(16, 32), Block(32, 64), *ends).eval()
    for weight in (*model.parameters(), *model.buffers()):
        if weight.is_floating_point():
            nn.init.uniform_(weight)
    return model, torch.rand(2, 3, 32, 32)


class Transformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(100, 64)
        self.encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(64, 4, 128, 0.0), 2, None, False)
        self.head = nn.Linear(64, 100, bias=False)
        self.head.weight = self.words.weight
        self.spare = nn.Linear(64, 64)
        self.register_buffer("positions", torch.rand(8, 1, 64))

    def forward(self, tokens):
        return self.head(self.encoder(self.words(tokens) + self.positions))


def transformer():
    return Transformer(), torch.zeros(8, 2, dtype=torch.int64)
