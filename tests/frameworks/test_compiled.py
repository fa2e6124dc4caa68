"""The compiled modes, on the CPU."""

import pytest

MODES = {
    "torch": ["compiled"],
    "tensorflow": ["compiled", "xla"],
    "paddle": ["compiled"],
    "jax": ["compiled"],
}


@pytest.mark.parametrize("name", MODES)
def test_compiled_cosine_is_right_at_extreme_scales(name, require_adapter, run_compare, tmp_path):
    """A compiler may merge the recipe's two divisions into one by a product that overflows."""
    require_adapter(name)
    data = tmp_path / "rows.csv"
    data.write_text("3e38,3e38,1e38\n3e-37,4e-37,0\n0,0,0\n1,2,2\n3e20,4e20,0\n")
    options = ("--data", data, "--layout", "dense", "--modes", "eager,compiled", "--timeout", 500)
    users_cache = tmp_path / "cache"  # a run that used it would find it warm the next time
    caches = dict.fromkeys(
        ["TORCHINDUCTOR_CACHE_DIR", "JAX_COMPILATION_CACHE_DIR"], str(users_cache)
    )
    caches["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
    eager, *compiled = run_compare("cosine", *options, frameworks=[name], env=caches).cells
    assert not list(users_cache.glob("*"))
    assert [cell["mode"] for cell in compiled] == MODES[name]
    assert eager["phases"]["compile_s"] is None
    for cell in compiled:
        assert cell["status"] == "ok", cell["reason"]
        assert cell["phases"]["compile_s"] > cell["median_s"]


@pytest.mark.parametrize(
    ("name", "mode"), [("numpy", "compiled"), ("torch", "compiled"), ("tensorflow", "xla")]
)
@pytest.mark.thorough_variants("torch-*")
def test_what_cannot_be_compiled_is_unsupported(name, mode, require_adapter, run_compare):
    require_adapter(name)
    done = run_compare("sparse_matmul:8x40x4:density=0.2", "--modes", mode, frameworks=[name])
    assert (done.status, done.cell(mode=mode)["status"]) == (0, "unsupported")


def test_both_of_tensorflows_pools_have_the_threads_given(require_adapter, run_compare, tmp_path):
    require_adapter("tensorflow")
    file = tmp_path / "teller.py"
    file.write_text(
        "from frameworks.tensorflow import TensorFlowAdapter\n"
        "class Teller(TensorFlowAdapter):\n"
        "    def version(s): return s.tf.config.threading.get_inter_op_parallelism_threads()\n"
    )
    done = run_compare("matmul:256", "--threads", 1, "--modes", "compiled", frameworks=[file])
    assert (done.status, done.results["contenders"][0]["version"]) == (0, "1")
