from dataclasses import dataclass
from importlib import import_module

import numpy as np

PROBLEMS = {}


class Lazy:
    """A module that is imported when it is first used, and so only in its own worker."""

    def __init__(self, name):
        self._name = name

    def __getattr__(self, attribute):
        return getattr(import_module(self._name), attribute)


torch, F, jax, jnp = map(Lazy, ["torch", "torch.nn.functional", "jax", "jax.numpy"])
tf, paddle, PF = map(Lazy, ["tensorflow", "paddle", "paddle.nn.functional"])


@dataclass
class Problem:
    draw: list
    slip: str
    wrong: tuple
    """Its framework, and its function."""
    right: dict

    def workload(self):
        functions = {name: {"right": function} for name, function in self.right.items()}
        functions.setdefault(self.wrong[0], {})["wrong"] = self.wrong[1]
        return lambda shape, rng: [each(rng) for each in self.draw], functions


def problem(name, draw, slip, wrong, **right):
    PROBLEMS[name] = Problem(draw, slip, wrong, right)


def normal(*shape, scale=1.0, mean=0.0):
    return lambda rng: mean + scale * rng.standard_normal(shape)


def weights(*shape):
    return normal(*shape, scale=np.prod(shape[1:] if len(shape) > 2 else shape[0]) ** -0.5)


def uniform(*shape, low=0.0, high=1.0):
    return lambda rng: rng.uniform(low, high, shape)


def integers(high, *shape):
    return lambda rng: rng.integers(0, high, shape)


def log_softmax(x, xp=np):
    shifted = x - x.max(-1, keepdims=True)
    return shifted - xp.log(xp.exp(shifted).sum(-1, keepdims=True))


def softmax(x, xp=np):
    powers = xp.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def sigmoid(x, xp=np):
    return 1 / (1 + xp.exp(-x))
