from recipes import Recipes

from frameworks._recipe import norms_are_safe
from frameworks.tensorflow import TensorFlowAdapter


class Rivals(Recipes, TensorFlowAdapter):
    modes = ("direct", "rescaled", "afterwards")

    def matmul_direct(self, a, b):
        return self.tf.raw_ops.MatMul(a=a, b=b)

    def gram_direct(self, a):
        return self.tf.raw_ops.MatMul(a=a, b=a, transpose_b=True)

    def cosine_rescaled(self, x):
        tf = self.tf
        largest = tf.maximum(tf.reduce_max(tf.abs(x), 1, keepdims=True), 2.0**-126)
        unit = tf.math.l2_normalize(x / largest, 1)
        return tf.matmul(unit, unit, transpose_b=True)

    def cosine_afterwards(self, x):
        products = self.tf.matmul(x, x, transpose_b=True)
        norms = self.tf.sqrt(self.tf.linalg.diag_part(products)).numpy()
        if not norms_are_safe(norms):
            return self.cosine_rescaled(x)
        return products * (1 / norms) * (1 / norms[:, None])
