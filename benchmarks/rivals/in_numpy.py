import numpy as np
from recipes import Recipes

from frameworks._recipe import norms_are_safe
from frameworks.numpy import NumpyAdapter


class Rivals(Recipes, NumpyAdapter):
    modes = ("direct", "rescaled", "afterwards")

    def matmul_direct(self, a, b):
        return np.dot(a, b)

    def gram_direct(self, a):
        return np.dot(a, a.T)

    def cosine_rescaled(self, x):
        unit = x / np.maximum(np.maximum(x.max(1), -x.min(1)), 2.0**-126)[:, None]
        unit /= np.maximum(np.sqrt(np.vecdot(unit, unit)), 2.0**-126)[:, None]
        return unit @ unit.T

    def cosine_afterwards(self, x):
        with np.errstate(all="ignore"):
            products = x @ x.T
        if not norms_are_safe(norms := np.sqrt(products.diagonal())):
            return self.cosine_rescaled(x)
        products *= 1 / norms
        products *= 1 / norms[:, None]
        return products
