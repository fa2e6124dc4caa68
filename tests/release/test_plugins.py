"""What docs/plugins.md offers an adapter, and that runs really use it."""

import json
import os
from pathlib import Path

import numpy as np
import pytest

from frameworks import Adapter, Settings, Unsupported, plain

ROOT = Path(__file__).parents[2]
SPY = """
import json, os, pathlib
import numpy as np
from frameworks import Adapter, Csr, Settings, Unsupported
from frameworks.numpy import NumpyAdapter

HOST, NOTED = NumpyAdapter(), set()
FIELDS = "device on_gpu threads precision as_it_comes gpu_memory gpu_total_memory".split()

def note(name):
    if name not in NOTED:
        NOTED.add(name)
        pathlib.Path(__file__).with_name(name + ".called").touch()

class Box:  # of use only through to_device and to_host
    def __init__(self, held, device=None):
        self.held, self.device = held, device

class Spy(Adapter):
    name = "spy"
    modes = ("fused",)
    limits_gpu_memory = True

    def environment(self, settings):
        return {"SPY_DEVICE": settings.device}

    def setup(self, settings):
        assert os.environ["SPY_DEVICE"] == settings.device
        assert isinstance(settings, Settings)
        self.started_with = settings
        assert os.path.isdir(settings.cache)
        self.seen = {name: getattr(settings, name) for name in FIELDS}
        self.seen |= {"mask": os.environ["CUDA_VISIBLE_DEVICES"]}
        self.seen |= {"omp": os.environ["OMP_NUM_THREADS"]}

    def version(self): return "1.2.3"
    def details(self): return {"build": "b-1", "blas": "b-2", "threads": "t-3"}
    def device_name(self, device): return "card " + device
    def to_device(self, array): return Box(self.mended(array))
    def to_host(self, result): return result.held
    def wait(self, result): note("wait")
    def device_of(self, result): return result.device or self.started_with.device
    def is_out_of_memory(self, error): return isinstance(error, OverflowError)
    def reset_peak_memory(self): note("reset_peak_memory")
    def peak_memory(self): return 12345

    def devices(self):
        cards = set(os.environ["CUDA_VISIBLE_DEVICES"].split(",")) - {"-1"}
        return ["cpu", *(f"gpu:{place}" for place in range(len(cards)))]

    def compile(self, function, mode):
        note("compile_" + mode)
        return lambda *operands: note("compiled_function") or function(*operands)

    def sparse_to_device(self, matrix):
        from scipy.sparse import csr_array
        assert isinstance(matrix, Csr)
        return Box(csr_array((matrix.data, matrix.indices, matrix.indptr), shape=matrix.shape))

    def builtin_cosine(self, x, y):
        assert self.started_with.as_it_comes and self.started_with.precision == "default"
        return Box(np.full(len(x.held), 0.125, x.held.dtype))

    def matmul(self, a, b): return Box(a.held @ b.held)
    def sparse_matmul(self, s, b): return Box(s.held @ b.held)
    def cosine(self, x): return Box(HOST.cosine(x.held))
    def cosine_index(self, corpus): return Box(HOST.cosine_index(corpus.held))

    def cosine_topk(self, queries, index, k):
        return tuple(map(Box, HOST.cosine_topk(queries.held, index.held, k)))

    def gram(self, a):
        if len(a.held) == 5: raise Unsupported(json.dumps(self.seen))
        if len(a.held) == 6: raise OverflowError
        if len(a.held) == 7: raise KeyError
        return Box(a.held @ a.held.T, "cpu" if len(a.held) == 8 else None)
"""
TWO_CARDS = {"CUDA_VISIBLE_DEVICES": "3,5"}


@pytest.fixture(scope="module")
def spy(tmp_path_factory):
    """An adapter with every hook, and stand-ins for GPUs."""
    path = tmp_path_factory.mktemp("spy") / "spy.py"
    path.write_text(SPY)
    return path


def test_plain_and_mended():
    odd = np.arange(6, dtype=">f4").reshape(2, 3).T
    for array in (plain(odd), Adapter().mended(odd)):
        assert array.flags.c_contiguous and array.dtype.isnative
        assert array.tolist() == [[0, 3], [1, 4], [2, 5]]


def test_the_default_hooks_suit_numpy_arrays():
    adapter, array = Adapter(), np.ones(2)
    assert adapter.to_device(array) is array and adapter.to_host(array) is array
    assert (adapter.devices(), adapter.device_of(array)) == (["cpu"], "cpu")
    assert (adapter.environment(Settings()), adapter.peak_memory()) == ({}, None)
    assert adapter.is_out_of_memory(MemoryError()) and not adapter.is_out_of_memory(KeyError())
    with pytest.raises(Unsupported):
        adapter.compile(abs, "compiled")
    with pytest.raises(Unsupported):
        adapter.sparse_to_device(None)
    with pytest.raises(Unsupported):
        adapter.builtin_cosine(array, array)


def test_compare_calls_the_hooks(run_compare, plugin, spy):
    blind = plugin("blind", "def devices(self): return ['cpu']\ndef why_no_gpu(self): return 'w-4'")
    cases = "matmul:4:batch=2 cosine:4 cosine_topk:8x4:k=2 sparse_matmul:8:density=0.5"
    options = "gram:4,5,6,7,8 --modes compiled --threads 3 --gpu-memory 2GB"
    run = run_compare(
        *f"{cases} {options}".split(),
        frameworks=[spy, blind],
        devices="gpu:1",
        budget=0.002,
        env=TWO_CARDS,
    )
    cells = {c["case"]: c for c in run.cells if (c["contender"], c["mode"]) == ("spy", "fused")}
    assert {case: cell["status"] for case, cell in cells.items()} == {
        **dict.fromkeys([*cases.replace("cosine:4", "cosine:4x4").split(), "gram:4"], "ok"),
        "gram:5": "unsupported",
        "gram:6": "out_of_memory",
        "gram:7": "error",
        "gram:8": "invalid",
    }
    assert cells["gram:4"]["id"] == "gram:4/spy/gpu:1/float32/fused/t3"
    assert cells["gram:4"]["device_peak_bytes"] == 12345
    seen = {"device": "gpu:0", "on_gpu": True, "threads": 3, "precision": "strict", "omp": "3"}
    seen |= {"as_it_comes": False, "gpu_memory": 2_000_000_000, "mask": "5"}
    assert json.loads(cells["gram:5"]["reason"]).items() >= seen.items()
    called = {path.stem for path in spy.parent.glob("*.called")}
    assert called >= {"wait", "reset_peak_memory", "compile_fused", "compiled_function"}
    described = run.results["contenders"][0]
    assert (described["version"], described["details"]["blas"]) == ("1.2.3", "b-2")
    assert described["devices"]["gpu:1"] == "card gpu:1"
    assert "w-4" in run.cell(contender="blind", case="gram:4")["reason"]


def test_an_adapter_may_number_its_own_gpus_and_need_not_limit_memory(run_compare, plugin):
    devices = "def devices(self): return ['gpu:0']\n"
    report = "def setup(self, settings): self.seen = SEEN.format(settings, **os.environ)\n"
    report += "def matmul(self, a, b): raise Unsupported(self.seen)"
    own = plugin(
        "own",
        f"masks_gpus = False\nlimits_gpu_memory = True\n{devices}{report}",
        top="SEEN = '{CUDA_VISIBLE_DEVICES} {0.precision}'",
    )
    unlimited = plugin("unlimited", f"{devices}def device_of(self, result): return 'gpu:0'")
    options = ["matmul:4", "--dtypes", "float32,tf32", "--gpu-memory", "1GB"]
    run = run_compare(*options, frameworks=[own, unlimited], devices="gpu", env=TWO_CARDS)
    assert run.cell(contender="own", dtype="tf32")["reason"] == "3,5 tf32"
    assert run.cell(contender="unlimited", dtype="float32")["status"] == "unsupported"


def test_audit_calls_builtin_cosine(run_harness, spy, tmp_path):
    np.save(tmp_path / "rows.npy", np.eye(3, 4))
    options = "--devices cpu --dtypes float32 --timeout 60 --data rows.npy --transpose"
    run = run_harness(
        "audit", "--frameworks", spy, *options.split(), out=tmp_path / "out", cwd=tmp_path
    )
    findings = run.results["findings"]
    assert "0.125" in {finding["got"] for finding in findings if finding["topic"] == "Cosine"}
    assert (run.status, run.results["inputs"][0]["shape"]) == (0, [4, 3])


def test_doctor_shows_the_details(run_harness, spy):
    done = run_harness("doctor", "--frameworks", spy)
    assert done.status == 0
    assert [fact for fact in ("1.2.3", "b-1", "b-2", "t-3") if fact not in done.stdout] == []


@pytest.mark.parametrize(("frameworks", "shy_runs"), [([], False), (["all"], True)])
def test_installed_plugins_join_a_run(run_compare, tmp_path, frameworks, shy_runs):
    bodies = {"keen": "", "shy": "joins = 'if_named'"}
    bodies["needy"] = "requires, install = ('no_such_module',), 'needy-wheel'"
    classes = (f"class {n}(NumpyAdapter):\n    name = {n!r}\n    {b}\n" for n, b in bodies.items())
    entries = (f"{name} = pack:{name}\n" for name in bodies)
    # Hidden, since starting them all would take many seconds.
    heavy = ["torch", "tensorflow", "paddle", "jax", "cupy", "faiss", "pyopencl"]
    (tmp_path / "pack-1.0.dist-info").mkdir()
    for name, text in {
        "pack.py": f"from frameworks.numpy import NumpyAdapter\n{''.join(classes)}",
        "pack-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: pack\nVersion: 1.0\n",
        "pack-1.0.dist-info/entry_points.txt": f"[harness.frameworks]\n{''.join(entries)}",
        "sitecustomize.py": f"import sys\nsys.modules.update(dict.fromkeys({heavy}))\n",
    }.items():
        (tmp_path / name).write_text(text)
    env = {"PYTHONPATH": os.pathsep.join(map(str, [ROOT, tmp_path]))}
    run = run_compare("gram:4", frameworks=frameworks, budget=0.002, env=env)
    found = {cell["contender"]: cell["status"] for cell in run.cells}
    assert (found["keen"], found["needy"], "shy" in found) == ("ok", "unavailable", shy_runs)
    assert "needy-wheel" in run.cell(contender="needy")["reason"]
