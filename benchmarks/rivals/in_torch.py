from recipes import Recipes

from frameworks._recipe import norms_are_safe
from frameworks.torch import TorchAdapter


class Rivals(Recipes, TorchAdapter):
    modes = ("direct", "rescaled", "afterwards")

    def matmul_direct(self, a, b):
        return self.torch.mm(a, b)

    def gram_direct(self, a):
        return self.torch.nn.functional.linear(a, a)

    def cosine_rescaled(self, x):
        unit = x / x.abs().amax(1, keepdim=True).clamp_(min=2.0**-126)
        unit /= unit.norm(dim=1, keepdim=True).clamp_(min=2.0**-126)
        return unit @ unit.T

    def cosine_afterwards(self, x):
        products = x @ x.T
        norms = products.diagonal().sqrt()
        if not norms_are_safe(norms.numpy()):
            return self.cosine_rescaled(x)
        return products.mul_(1 / norms).mul_(1 / norms[:, None])
