from recipes import Recipes

from frameworks._recipe import norms_are_safe
from frameworks.paddle import PaddleAdapter


class Rivals(Recipes, PaddleAdapter):
    modes = ("direct", "rescaled", "afterwards")

    def matmul_direct(self, a, b):
        return self.paddle.mm(a, b)

    def gram_direct(self, a):
        return a @ a.T

    def cosine_rescaled(self, x):
        largest = x.abs().max(1, keepdim=True).clip(min=2.0**-126)
        unit = self.paddle.nn.functional.normalize(x / largest)
        return self.paddle.matmul(unit, unit, transpose_y=True)

    def cosine_afterwards(self, x):
        products = self.paddle.matmul(x, x, transpose_y=True)
        norms = products.diagonal().sqrt()
        if not norms_are_safe(norms.numpy()):
            return self.cosine_rescaled(x)
        inverse = norms.reciprocal()
        return products.multiply_(inverse).multiply_(inverse.unsqueeze(1))
