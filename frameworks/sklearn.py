"""scikit-learn's own functions, called as its users call them."""

from typing import Any

from frameworks._adapter import Adapter, Host, Settings, Unsupported


class SklearnAdapter(Adapter):
    """scikit-learn's version of the workloads. `Adapter` describes each attribute and hook."""

    name = "sklearn"
    display_name = "scikit-learn"
    requires = ("sklearn",)
    install = "scikit-learn"
    joins = "if_named"  # it takes part only in a run that asks for it
    # Its cosine is wrong for very short rows: it treats a norm under 10 machine epsilons as zero.
    any_scale = False
    performance_variables = (
        "SKLEARN_ASSUME_FINITE",
        "SKLEARN_WORKING_MEMORY",
        "SKLEARN_PAIRWISE_DIST_CHUNK_SIZE",
    )

    def setup(self, settings: Settings) -> None:
        if settings.precision == "tf32":
            raise Unsupported("scikit-learn has no tf32")
        import sklearn.metrics.pairwise
        import sklearn.neighbors

        self.sklearn = sklearn

    def version(self) -> str:
        return str(self.sklearn.__version__)

    def details(self) -> dict[str, str]:
        return {"build": "CPU", "threads": str(self.settings.threads)}

    def to_device(self, array: Host) -> Any:
        if array.itemsize < 4:
            raise Unsupported("scikit-learn has no half types")
        return array

    def view_to_device(self, view: Host) -> Any:
        """Return the view with its strides. `Adapter` refuses views if `to_device` is replaced."""
        return self.to_device(view)

    def cosine(self, x: Host) -> Any:
        return self.sklearn.metrics.pairwise.cosine_similarity(x)

    def cosine_index(self, corpus: Host) -> Any:
        search = self.sklearn.neighbors.NearestNeighbors(algorithm="brute", metric="cosine")
        return search.fit(corpus)

    def cosine_topk(self, queries: Host, index: Any, k: int) -> Any:
        distances, rows = index.kneighbors(queries, k)
        return rows, 1 - distances

    def index_size(self, index: Any) -> int | None:
        return int(index._fit_X.nbytes)
