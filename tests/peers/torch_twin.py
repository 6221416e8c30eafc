"""The same model in PyTorch, written from the description and sharing no code with minigpt."""

import torch
import torch.nn.functional as F
from torch import nn


class Attention(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.heads = heads
        self.qkv = nn.Linear(width, 3 * width, bias=False)
        self.proj = nn.Linear(width, width)

    def forward(self, x):
        B, T, C = x.shape
        q, k, v = self.qkv(x).view(B, T, 3, self.heads, -1).permute(2, 0, 3, 1, 4)
        y = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        return self.proj(y.transpose(1, 2).reshape(B, T, C))


class FeedForward(nn.Module):
    def __init__(self, width, activation):
        super().__init__()
        self.activation = {"relu": nn.ReLU(), "gelu": nn.GELU(approximate="tanh")}[activation]
        self.up = nn.Linear(width, 4 * width)
        self.down = nn.Linear(4 * width, width)

    def forward(self, x):
        return self.down(self.activation(self.up(x)))


class Block(nn.Module):
    def __init__(self, width, heads, activation):
        super().__init__()
        self.ln1, self.attn = nn.LayerNorm(width), Attention(width, heads)
        self.ln2, self.ffn = nn.LayerNorm(width), FeedForward(width, activation)

    def forward(self, x):
        x = x + self.attn(self.ln1(x))
        return x + self.ffn(self.ln2(x))


class Twin(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.token_embedding = nn.Parameter(torch.empty(config.vocab, config.width))
        self.position_embedding = nn.Parameter(torch.empty(config.context, config.width))
        count, self.repeats = (1, config.layers) if config.recurrent else (config.layers, 1)
        self.blocks = nn.ModuleList(
            Block(config.width, config.heads, config.activation) for _ in range(count)
        )
        self.ln_f = nn.LayerNorm(config.width)
        self.head = nn.Linear(config.width, config.vocab)
        if config.tied:
            self.head.weight = self.token_embedding

    def forward(self, tokens):
        x = F.embedding(tokens, self.token_embedding) + self.position_embedding[: tokens.shape[1]]
        for block in [*self.blocks] * self.repeats:
            x = block(x)
        return self.head(self.ln_f(x))

    def loss(self, tokens, targets):
        return F.cross_entropy(self(tokens).flatten(0, 1), targets.flatten(), ignore_index=-1)


def twin_of(model):
    """A twin with a copy of a CPU model's weights."""
    twin = Twin(model.config).to(getattr(torch, model.dtype))
    theirs = dict(twin.named_parameters())  # which lists a tied tensor once
    assert {n: p.shape for n, p in theirs.items()} == {
        name: tensor.shape for name, tensor in model.parameters.items()
    }
    with torch.no_grad():
        for name, tensor in model.parameters.items():
            theirs[name].copy_(torch.tensor(tensor))
    return twin


def adam_for(twin, learning_rate, weight_decay=0.0, fused=None):
    groups = [
        {"params": [p for p in twin.parameters() if p.ndim == 2], "weight_decay": weight_decay},
        {"params": [p for p in twin.parameters() if p.ndim != 2], "weight_decay": 0.0},
    ]
    return torch.optim.AdamW(groups, lr=learning_rate, fused=fused)
