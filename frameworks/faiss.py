"""FAISS's flat index: exact nearest neighbours."""

from typing import Any

import numpy as np

from frameworks._adapter import Adapter, Host, Settings, Unsupported
from frameworks.numpy import NumpyAdapter


class FaissAdapter(Adapter):
    name = "faiss"
    requires = ("faiss",)
    install = "faiss-cpu"

    def setup(self, settings: Settings) -> None:
        if settings.precision == "tf32":
            raise Unsupported("FAISS has no tf32 on the CPU")
        import faiss

        self.faiss = faiss
        faiss.omp_set_num_threads(settings.threads)
        # faiss.normalize_L2 squares the rows as they are, so it is not right at every scale.
        self.unit_rows = NumpyAdapter().unit_rows

    def version(self) -> str:
        return str(self.faiss.__version__)

    def details(self) -> dict[str, str]:
        return {
            "build": self.faiss.get_compile_options().strip(),
            "threads": str(self.faiss.omp_get_max_threads()),
        }

    def cosine_index(self, corpus: Host) -> Any:
        if corpus.dtype != np.float32:
            raise Unsupported("FAISS's flat index is float32 only")
        index = self.faiss.IndexFlatIP(corpus.shape[1])
        index.add(self.unit_rows(corpus))
        return index

    def cosine_topk(self, queries: Host, index: Any, k: int) -> Any:
        scores, rows = index.search(self.unit_rows(queries), k)
        return rows, scores
