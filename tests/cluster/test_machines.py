"""Runs on a cluster that stays up."""

import json
import os
import socket
import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest

import harness
from tests.cluster.loopback import CORES, Loopback

SCALED = """
import os
import numpy as np
SHAPES = [64]
def inputs(shape, rng): return (rng.standard_normal(shape),)
def scaled(x):
    loss = x.mean() * (1.001e-3 if os.environ["MACHINE"] == "right" else 1e-3)
    return {"loss": loss, "weights": x * 1e4}
FUNCTIONS = {"numpy": scaled}
"""
WITHOUT = """
import sys
class Absent:
    def find_spec(name, *rest):
        if name == %r:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
sys.meta_path.insert(0, Absent)
"""
LOGGED = """
import os, time, zlib
SHAPES = [8, 9, 10]
RUN = zlib.crc32(__file__.encode())  # each run on each machine has its own copy of this file
def inputs(shape, rng): return (rng.standard_normal(shape),)
def double(x):
    with open({log!r}, "a") as log:
        print(time.time(), RUN, len(x), *os.sched_getaffinity(0), file=log)
    time.sleep(0.002)
    return x * 2
FUNCTIONS = {{"numpy": double}}
"""


def test_every_machine_runs_everything_with_files_that_it_does_not_have(
    pair, run_compare, plugin, tmp_path
):
    (tmp_path / "kit").mkdir()
    (tmp_path / "kit" / "twice.py").write_text("FACTOR = 2\n")
    (tmp_path / "private.py").write_text("SECRET = 1\n")
    (tmp_path / "my op.py").write_text(
        "import os\n"
        "def inputs(shape, rng): return (rng.standard_normal(shape),)\n"
        "def double(x):\n"
        "    from kit.twice import FACTOR\n"
        f"    assert not os.path.samefile(os.path.dirname(__file__), {str(tmp_path)!r})\n"
        "    assert not os.path.exists(os.path.dirname(__file__) + '/private.py')\n"
        "    return x * FACTOR\n"
        "FUNCTIONS = {'numpy': double}\n"
    )
    data = np.random.default_rng(0).standard_normal((40, 30))
    np.savetxt(tmp_path / "données.csv", data, delimiter=",")
    own = plugin("own", "pass")
    words = "my op.py", "gram", "--data", "données.csv", "--save-outputs", "--cluster", pair.file
    run = run_compare(*words, frameworks=["numpy", own], cwd=tmp_path)
    assert run.status == 0, run.stdout + run.stderr
    assert {each.name for each in run.out.iterdir()} == {"left", "right", "report.html"}
    for name in ("left", "right"):
        results = harness.load(run.out / name)
        assert results.complete and results.machine.cores == 1
        assert [(cell.status, cell.machine) for cell in results.cells] == [("ok", name)] * 4
        assert results.cells[0].id == "my op:40x30/numpy/cpu/float32/eager/t1"
        assert results.contenders[1].adapter == str(own)
        saved = np.load(run.out / name / results.cells[0].output)
        assert np.array_equal(saved, 2 * data.astype(np.float32))
        assert str(pair.folder / name) not in results.model_dump_json()
        assert f"{name}: [2/2] gram:40x30" in run.stderr
    for text in (run.stdout, (run.out / "report.html").read_text()):
        said = " ".join(text.split())
        assert "The machines agree" in said and "Each machine was timed on its own" in said
    assert not pair.agents() and not pair.leftovers()


def test_machines_whose_outputs_differ_are_not_ranked(pair, run_compare, run_harness, tmp_path):
    (tmp_path / "scaled.py").write_text(SCALED)
    run = run_compare(tmp_path / "scaled.py", "matmul:32", "--cluster", pair.address)
    assert run.status == 1
    redrawn = run_harness("report", run.out, "--format", "markdown").stdout
    for text in (run.stdout, redrawn):
        assert "At scaled:64, the outputs of left and right differ from" in text
        assert text.count("its output differs") == 2


def test_spread_gives_one_run_with_each_case_on_one_machine(pair, run_compare):
    sizes = ",".join(map(str, range(20, 32)))
    words = f"matmul:{sizes}", "--cluster", pair.address, "--spread", "--fail-slower", "900%"
    run = run_compare(*words, frameworks=["a=numpy", "b=numpy"])
    assert run.status == 0, run.stdout + run.stderr
    results = harness.load(run.out)
    assert results.complete and {cell.machine for cell in results.cells} == {"left", "right"}
    assert list(results.by_case()) == [f"matmul:{size}" for size in range(20, 32)]
    for a, b in results.by_case().values():
        assert a.machine == b.machine and b.versus.baseline == a.id and b.versus.rounds


def test_plain_functions_travel_with_their_modules(pair, tmp_path, monkeypatch):
    from distributed import Client

    (tmp_path / "travelling.py").write_text(
        "import inner_one\ndef f(x): return x + inner_one.ONE\n"
    )
    (tmp_path / "inner_one.py").write_text(
        "import os\nONE = 1\n"
        f"assert 'MACHINE' not in os.environ or not __file__.startswith({str(tmp_path)!r})\n"
    )
    (tmp_path / "bare").mkdir()
    (tmp_path / "bare" / "late.py").write_text("ONE = 1\n")
    monkeypatch.syspath_prepend(tmp_path)
    from travelling import f

    def g(x):
        from bare.late import ONE

        return ONE + x

    with Client(pair.address, set_as_default=False) as client:
        found = harness.compare(f, g, args=(np.arange(9.0),), budget=0.02, cluster=client)
        assert client.status == "running"
    assert list(found) == ["left", "right"] and found.exit_status == 0
    assert list(found.to_dataframe()["machine"]) == ["left", "left", "right", "right"]
    assert "The machines agree" in " ".join(str(found).split())
    assert "inner_one" in found["left"].own_modules


def test_a_machine_runs_what_it_has_and_what_none_has_is_an_error(pair, run_compare):
    run = run_compare("matmul:8", "--cluster", pair.address, frameworks=["numpy", "torhc"])
    assert run.status == 2 and "no machine runs torhc" in run.stderr
    run = run_compare("matmul:8", "--cluster", pair.address, devices="gpu:7")
    assert run.status == 2 and "left and right: --devices gpu:7" in run.stderr
    assert not run.out.exists() and not pair.leftovers()
    assert run_compare("matmul:8", "--cluster", pair.address, devices="cpu,gpu").status == 0


def test_calibrate_runs_on_each_machine(pair, run_harness):
    words = "matmul:64", "--trials", "1", "--budget", "0.05", "--cluster", pair.address
    run = run_harness("calibrate", *words)
    assert run.status == 0 and "Calibration on left" in run.stdout and "on right" in run.stdout


def test_two_users_and_overlapping_workers_never_share_a_core(empty, launch, tmp_path):
    empty.add({"one": CORES[:1], "twin": CORES[:1], "both": CORES})
    (tmp_path / "logged.py").write_text(LOGGED.format(log=str(tmp_path / "calls")))
    users = [launch("logged.py", "--cluster", empty.address, out=out) for out in "ab"]
    assert [user.wait(120) for user in users] == [0, 0]
    assert {each.name for each in (tmp_path / "a").glob("*/")} == {"one", "both"}
    calls = sorted(line.split() for line in (tmp_path / "calls").read_text().splitlines())
    turns = [a[1:3] for a, b in pairwise([*calls, []]) if a[1:3] != b[1:3]]
    assert len(turns) == 2 * 2 * 3, "a case's calls were interrupted by another's"


@pytest.fixture
def other_release(tmp_path):
    """A copy of the harness that says that it is another."""
    subprocess.run(["cp", "-r", os.path.dirname(harness.__file__), tmp_path], check=True)
    first = tmp_path / "harness" / "__init__.py"
    first.write_text(first.read_text().replace(harness.__version__, "99.0"))
    return tmp_path


def test_machines_that_cannot_join_are_named_and_the_others_go_on(
    empty, other_release, run_compare, run_harness, tmp_path_factory
):
    bare, old = tmp_path_factory.mktemp("bare"), tmp_path_factory.mktemp("old")
    (bare / "sitecustomize.py").write_text(WITHOUT % "harness")
    (old / "sitecustomize.py").write_text(WITHOUT % "harness.cluster")
    for name, path in {"bare": bare, "old": old, "new": other_release}.items():
        empty.add({name: CORES}, env={"PYTHONPATH": str(path)})
    empty.add({"left": CORES[:1], "right": CORES[1:], "wide": CORES})
    run = run_compare("matmul:8,9", "--cluster", empty.address, "--spread")
    assert run.status == 0, run.stdout + run.stderr
    assert {cell["machine"] for cell in run.cells} == {"left", "right"}
    why = run.results["left_out"]
    assert why.keys() == {"bare", "old", "new", "wide"}
    assert "has no harness" in why["bare"] and "without --cluster" in why["old"]
    assert "is 99.0" in why["new"] and "the machine's cores is 2, not 1" in why["wide"]
    assert all(f"{name}: " in run.stdout for name in why) and "pip install" in run.stdout
    listing = run_harness("doctor", "--cluster", empty.address, "--frameworks", "numpy").stdout
    assert "Frameworks on wide" in listing and np.__version__ in listing
    assert "bare is left out: it has no harness" in listing


def test_an_address_that_does_not_answer_is_a_clear_error(empty, run_compare, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for each in (silent, closed):
            address = f"tcp://127.0.0.1:{each.getsockname()[1]}"
            run = run_compare("--cluster", address)
            assert run.status == 2 and not run.out.exists()
            assert run.stderr.startswith(f"error: no Dask scheduler answers at {address}")
    assert "No such file" in run_compare("--cluster", tmp_path / "scheduler.json").stderr
    assert "has no workers" in run_compare("--cluster", empty.address).stderr
    assert "give --cluster too" in run_compare("--spread").stderr


def test_dasks_tls_settings_are_honoured(tmp_path, python_path, run_compare):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    make = f"req -x509 -newkey rsa:2048 -nodes -subj /CN=test -keyout {key} -out {certificate}"
    subprocess.run(["openssl", *make.split()], check=True, capture_output=True)
    own = {"key": str(key), "cert": str(certificate)}
    tls = {"ca-file": str(certificate), "scheduler": own, "worker": own, "client": own}
    comm = {"require-encryption": True, "default-scheme": "tls", "tls": tls}
    (tmp_path / "dask.json").write_text(json.dumps({"distributed": {"comm": comm}}))
    env = {"DASK_CONFIG": str(tmp_path / "dask.json"), "PYTHONPATH": python_path}
    with Loopback(tmp_path, env, ["--protocol", "tls"]) as cluster:
        cluster.add({"safe": CORES[:1]})
        assert cluster.address.startswith("tls://")
        assert run_compare("matmul:8", "--cluster", cluster.address, env=env).status == 0
        assert run_compare("matmul:8", "--cluster", cluster.address).status == 2


def test_without_a_cluster_dask_is_not_imported(python_path):
    code = (
        "import sys, harness; harness.compare('matmul:8', frameworks='numpy', budget=0.01); "
        "assert not {'dask', 'distributed'} & set(sys.modules)"
    )
    subprocess.run(
        [sys.executable, "-c", code], env=os.environ | {"PYTHONPATH": python_path}, check=True
    )


def test_variables_reach_every_machine_and_no_secret_comes_back(pair, run_compare, plugin):
    body = """
    performance_variables = ("TILE",)
    def matmul(self, a, b):
        assert (os.environ["TILE"], os.environ["HIDDEN"][::-1]) == ("64", "2retnuh")
        return a @ b
    """
    words = "--env", "own:TILE=64", "--env", "own:HIDDEN=hunter2", "--cluster", pair.file
    run = run_compare("matmul:8", *words, frameworks=[plugin("own", body)])
    assert run.status == 0, run.stdout + run.stderr
    for name in ("left", "right"):
        results = harness.load(run.out / name)
        assert "--env own:TILE=64 --env 'own:HIDDEN=<hash:" in results.command
        assert results.settings.env == {"own": results.contenders[0].environment}
    assert not any(b"hunter2" in file.read_bytes() for file in run.out.rglob("*.*"))
