"""FAISS's flat index, which is exact, and three approximate ones."""

import math
from typing import Any

import numpy as np

from frameworks._adapter import Adapter, Approximate, Host, Settings, Unsupported
from frameworks.numpy import NumpyAdapter

# The values of efSearch and nprobe to try: the powers of two, and the numbers halfway between.
EFFORTS = [1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512, 768, 1024]
EFFORTS += [1536, 2048]
MIN_ROWS_PER_LIST = 39  # the fewest that FAISS trains a centroid on without complaint


class FaissAdapter(Adapter):
    name = "faiss"
    display_name = "Faiss"
    requires = ("faiss",)
    install = "faiss-cpu"
    performance_variables = ("FAISS_OPT_LEVEL", "FAISS_DISABLE_CPU_FEATURES")

    def setup(self, settings: Settings) -> None:
        if settings.precision == "tf32":
            raise Unsupported("FAISS has no tf32 on the CPU")
        import faiss

        self.faiss: Any = faiss
        if not settings.borrowed:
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

    def index_size(self, index: Any) -> int | None:
        # The index is serialised to a writer that only counts the bytes.
        sizes: list[int] = []

        def count(part: bytes) -> int:
            sizes.append(len(part))
            return len(part)

        self.faiss.write_index(index, self.faiss.PyCallbackIOWriter(count))
        return sum(sizes)

    def _build_index(self, corpus: Host, description: str) -> Any:
        """Return a trained and filled index, from a description for `faiss.index_factory`."""
        if corpus.dtype != np.float32:
            raise Unsupported("FAISS takes only float32")
        metric = self.faiss.METRIC_INNER_PRODUCT
        index = self.faiss.index_factory(corpus.shape[1], description, metric)
        unit = self.unit_rows(corpus)
        index.train(unit)
        index.add(unit)
        return index

    def _build_hnsw(self, corpus: Host) -> Any:
        return self._build_index(corpus, "HNSW32")

    def _build_ivf(self, corpus: Host) -> Any:
        lists = min(4 * math.isqrt(len(corpus)), len(corpus) // MIN_ROWS_PER_LIST)
        return self._build_index(corpus, f"IVF{max(lists, 1)},Flat")

    def _build_8_bit(self, corpus: Host) -> Any:
        return self._build_index(corpus, "SQ8")

    def _search_hnsw(self, queries: Host, index: Any, k: int, ef_search: int) -> Any:
        index.hnsw.efSearch = ef_search
        return self.cosine_topk(queries, index, k)

    def _search_ivf(self, queries: Host, index: Any, k: int, nprobe: int) -> Any:
        index.nprobe = nprobe
        return self.cosine_topk(queries, index, k)

    approximate = {  # noqa: RUF012
        "hnsw": Approximate(_build_hnsw, _search_hnsw, "efSearch", EFFORTS),
        "ivf": Approximate(_build_ivf, _search_ivf, "nprobe", EFFORTS),
        # A byte is off by up to 1/255, and the errors add up over a dozen large components.
        "8-bit": Approximate(_build_8_bit, cosine_topk, score_error=0.05),
    }
