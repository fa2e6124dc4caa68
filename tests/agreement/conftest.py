"""One product, right or wrong, put under every workload."""

import textwrap

import pytest

WORKLOADS = """
def matmul(self, a, b):
    if a.ndim == 3:
        return np.stack([self.product(*pair) for pair in zip(a, b)])
    return self.product(a, b)

def gram(self, a):
    return self.product(a, a.T)

def sparse_to_device(self, matrix):
    dense = np.zeros(matrix.shape, matrix.data.dtype)
    dense[matrix.row_of_each_value(), matrix.indices] = matrix.data
    return dense

def sparse_matmul(self, s, b):
    return self.product(s, b)

def cosine(self, x):
    return self.gram(self.unit_rows(x))

def cosine_topk(self, queries, index, k):
    scores = self.product(self.unit_rows(queries), index.T)
    rows = np.argsort(-scores.astype(float), axis=1)[:, :k]
    return rows, np.take_along_axis(scores, rows, 1)
"""
TOOLS = """
def dot(a, b):
    wide = np.promote_types(a.dtype, np.float32)
    return (a.astype(wide) @ b.astype(wide)).astype(a.dtype)

def rounded(x, bits, to_integer=np.rint):
    significand, exponent = np.frexp(x)
    return np.ldexp(to_integer(significand * 2**bits), exponent - bits)

def running_sum(a, b, dtype):
    b = b.astype(dtype)
    rows = [np.cumsum(row.astype(dtype)[:, None] * b, axis=0, dtype=dtype)[-1].copy() for row in a]
    return np.array(rows).astype(a.dtype)
"""


@pytest.fixture(scope="session")
def kernel(plugin):
    """kernel("name", "return dot(a, b)", methods): a plugin whose workloads use that product."""

    def write(name, product="return dot(a, b)", methods=""):
        body = textwrap.indent(textwrap.dedent(product), "    ")
        source = f"{WORKLOADS}\ndef product(self, a, b):\n{body}\n{textwrap.dedent(methods)}"
        return plugin(name, source, top=TOOLS)

    return write
