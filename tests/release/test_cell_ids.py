"""A cell's id, by which `diff` and people's scripts match it with one in an older run."""

import numpy as np

# As typed, and as in the id.
CASES = {
    "matmul:4x4x4": "matmul:4",
    "matmul:4x5x6": "matmul:4x5x6",
    "matmul:4:values=uniform,batch=2": "matmul:4:batch=2,values=uniform",
    "gram:4:values=normal": "gram:4",
    "gram:4x5:values=constant": "gram:4x5:values=constant",
    "gram:4:values=sparse": "gram:4:values=sparse",
    "gram:4:values=mixed": "gram:4:values=mixed",
    "gram:4:values=cancelling": "gram:4:values=cancelling",
    "cosine:4": "cosine:4x4",
    "cosine_topk:16": "cosine_topk:16x16:k=10",
    "cosine_topk:6x4": "cosine_topk:6x4:k=6",
    "cosine_topk:16x4:queries=1,k=2": "cosine_topk:16x4:k=2,queries=1",
}


def ids(run):
    return sorted(cell["id"] for cell in run.cells)


def test_shapes_and_parameters(run_compare):
    sparse = ["sparse_matmul:16", "sparse_matmul:8x16x4:density=.50"]
    run = run_compare(*CASES, *sparse, "--threads", "1", budget=0.002)
    assert ids(run) == sorted(
        [
            *(f"{case}/numpy/cpu/float32/eager/t1" for case in CASES.values()),
            "sparse_matmul:16:density=0.01/numpy/cpu/float32/eager/t1",
            "sparse_matmul:16:density=0.01/numpy/cpu/float32/dense/t1",
            "sparse_matmul:8x16x4:density=0.5/numpy/cpu/float32/eager/t1",
            "sparse_matmul:8x16x4:density=0.5/numpy/cpu/float32/dense/t1",
        ]
    )
    assert run.status == 0


def test_default_shapes(run_compare, plugin):
    absent = plugin("absent", "def setup(self, settings): raise Unsupported('no')")
    workloads = ["matmul", "cosine", "gram", "cosine_topk", "sparse_matmul"]
    cases = [f"matmul:{shape}" for shape in (64, 256, 1000, 1500)]
    cases += ["cosine:128x128", "cosine:943x1682"]
    cases += ["gram:1500:values=uniform", "cosine_topk:20000x384:k=10"]
    run = run_compare(*workloads, "--threads", "1", frameworks=[absent])
    assert set(ids(run)) >= {f"{case}/absent/cpu/float32/eager/t1" for case in cases}
    sparse = {cell["case"] for cell in run.cells if cell["workload"] == "sparse_matmul"}
    assert [case.rpartition(":")[0] for case in sparse] == ["sparse_matmul:1000x10000x64"] * 5


def test_labels_dtypes_modes_and_threads(run_compare, plugin):
    named = plugin("named", "modes = ('fast',)")
    options = "--dtypes bfloat16 --modes compiled --threads 1,2"
    run = run_compare("gram:4", *options.split(), frameworks=["old=numpy", named])
    assert ids(run) == [
        "gram:4/named/cpu/bfloat16/fast/t1",
        "gram:4/named/cpu/bfloat16/fast/t2",
        "gram:4/old/cpu/bfloat16/compiled/t1",
        "gram:4/old/cpu/bfloat16/compiled/t2",
    ]


def test_data_gives_the_shape_and_the_density(run_compare, idle, tmp_path):
    np.savez(tmp_path / "a.npz", wanted=np.eye(2, 3), other=np.ones((5, 5)))
    np.savez(tmp_path / "b.npz", wanted=np.ones((3, 4)), other=np.ones((5, 5)))
    options = "--data a.npz --data b.npz --key wanted --threads 1"
    run = run_compare("sparse_matmul", *options.split(), frameworks=[idle], cwd=tmp_path)
    assert ids(run) == [
        "sparse_matmul:2x3x4:density=0.333/idle/cpu/float32/dense/t1",
        "sparse_matmul:2x3x4:density=0.333/idle/cpu/float32/eager/t1",
    ]
