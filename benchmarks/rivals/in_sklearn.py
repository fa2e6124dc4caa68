"""scikit-learn's brute-force search."""

import numpy as np

from frameworks import Adapter


def rescaled(x):
    """Its own guard against zero norms fails the checks. This costs milliseconds, in seconds."""
    return x / np.maximum(np.abs(x).max(axis=1, keepdims=True), np.finfo(x.dtype).tiny)


class ScikitLearn(Adapter):
    name = "sklearn"

    def setup(self, settings):
        from sklearn.neighbors import NearestNeighbors

        self.search = NearestNeighbors

    def cosine_index(self, corpus):
        return self.search(algorithm="brute", metric="cosine").fit(rescaled(corpus))

    def cosine_topk(self, queries, index, k):
        distances, rows = index.kneighbors(rescaled(queries), k)
        return rows, 1 - distances
