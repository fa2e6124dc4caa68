"""The choice of GPU builds, what bootstrap.py does with it, and a run that finds them."""

import json
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

import bootstrap
from installer import environment, gpu
from installer.builds import ARM, BUILDS, LINUX, WINDOWS, choose

# For torch, tensorflow, paddle, jax and cupy: a part of pip's words, or of the reason.
MACHINES = {
    "H100": (LINUX, "580.65.06", [9.0], "torch=== and-cuda cu130 cuda13 cuda13x[ctk]"),
    "A100": (LINUX, "535.183.01", [8.0], "+cu126 and-cuda cu126 cuda12 cuda12x[ctk]"),
    "T4": (LINUX, "550.54.15", [7.5], "+cu126 and-cuda cu126 cuda12 cuda12x"),
    "V100": (LINUX, "580.65.06", [7.0], "+cu126 and-cuda cu118 cuda12 cuda12x"),
    "GTX 1080": (LINUX, "570.133.07", [6.1], "+cu126 and-cuda cu118 cuda12 cuda12x"),
    "GTX 970": (LINUX, "550.120", [5.2], "+cu126 has_5.2 has_5.2 cuda12 cuda12x"),
    "K80": (LINUX, "470.256.02", [3.7], "has_3.7 has_3.7 has_3.7 has_3.7 has_3.7"),
    "RTX 5090": (LINUX, "580.95.05", [12.0], "torch=== 6.0_to_9.0 cu130 cuda13 cuda13x"),
    "B200": (LINUX, "570.148.08", [10.0], "+cu129 6.0_to_9.0 cu129 cuda12 cuda12x"),
    "RTX 3090": (LINUX, "470.239.06", [8.6], "driver_525 driver_525 driver_520 driver_525 driver"),
    "RTX 4090, P40": (LINUX, "580.65.06", [8.9, 6.1], "+cu126 and-cuda cu118 cuda12 cuda12x"),
    "RTX 4070": (WINDOWS, "581.29", [8.9], "+cu130 WSL2 cu130 WSL2 cuda13x"),
    "RTX 5080": (WINDOWS, "576.88", [12.0], "driver_580 WSL2 cu129 WSL2 cuda12x"),
    "GH200, driver 550": (ARM, "550.90.07", [9.0], "+cu126 aarch64 aarch64 cuda12 cuda12x"),
    "GB200": (ARM, "570.148.08", [10.0], "+cu129 aarch64 aarch64 cuda12 cuda12x"),
    "GH200": (ARM, "580.65.06", [9.0], "torch=== aarch64 aarch64 cuda13 cuda13x"),
}
WORKING = """
from frameworks.numpy import NumpyAdapter
class Plugin(NumpyAdapter):
    name, requires = "plugin", ("paper",)
    def setup(self, settings):
        import paper, threadpoolctl  # the second is lent by the harness's environment
        self.paper = paper
    def version(self): return self.paper.BUILD
    def devices(self): return ["cpu"] + ["gpu:0", "gpu:1"] * (self.paper.BUILD == "gpu")
    def device_of(self, result): return self.settings.device
"""


@pytest.mark.parametrize("name", MACHINES)
def test_the_build_for_a_real_driver_and_card(name):
    *machine, expected = MACHINES[name]
    for framework, part in zip(BUILDS, expected.split(), strict=True):
        build = choose(framework, *machine)
        said = build if isinstance(build, str) else " ".join(gpu.requirements(framework, build))
        assert part.replace("_", " ") in said, framework


def test_paddle_comes_from_its_own_index_at_the_pinned_version():
    words = gpu.requirements("paddle", choose("paddle", LINUX, "580.1", [8.0]))
    assert words[0] == "paddlepaddle-gpu==3.3.1"
    assert words[-1] == "https://www.paddlepaddle.org.cn/packages/stable/cu130/"


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setattr(environment, "ENVIRONMENT", tmp_path / ".venv")
    (tmp_path / ".venv").mkdir()
    return tmp_path / ".venv"


@pytest.mark.parametrize(
    "line, names",
    [
        ("compare matmul:8", "torch tensorflow paddle cupy"),
        ("install gpu", "torch tensorflow paddle cupy"),
        ("compare --frameworks numpy,new=jax,torch@my/python", "jax"),
        ("calibrate --frameworks=all --devices=gpu:1", "torch tensorflow paddle jax cupy"),
        ("compare --devices cpu", ""),
        ("compare --devices=cpu --dtypes float16", ""),
        ("compare --help", ""),
        ("evidence -h", ""),
        ("compare --resume --out x", ""),
        ("report x", ""),
        ("test", ""),
        ("install lint", ""),
    ],
)
def test_only_what_a_command_will_use_is_built(home, line, names):
    command, *options = line.split()
    assert gpu.wanted(command, options) == names.split()


@pytest.fixture
def set_up(home, monkeypatch):
    """set_up(capability): the frameworks that pip was asked for. Paddle's index does not answer."""

    def run(capability, retry=False):
        asked = []

        def create(folder, words):
            asked.append(folder.name)
            if folder.name == "paddle":
                return "No matching distribution in '/home/ann/My wheels'"
            Path(environment.python_of(folder)).parent.mkdir(parents=True, exist_ok=True)
            return Path(environment.python_of(folder)).touch()

        cards = [{"name": "Card", "driver": "580.1", "capability": capability}] * bool(capability)
        monkeypatch.setattr(gpu, "cards", lambda: cards)
        monkeypatch.setattr(gpu, "create", create)
        monkeypatch.setattr(environment, "SYSTEM", LINUX)
        gpu.set_up(["torch", "tensorflow", "paddle"], retry)
        return asked

    return run


def test_without_a_card_nothing_is_built_or_said(set_up, home, capsys):
    assert (set_up(None), list(home.iterdir()), capsys.readouterr().err) == ([], [], "")


def test_a_build_is_made_once_and_a_failure_costs_only_itself(set_up, home, capsys):
    assert set_up(12.0) == ["torch", "paddle"]
    assert "Downloading about 7 GB" in capsys.readouterr().err
    entries = json.loads((home / "gpu/builds.json").read_text())
    assert (home / entries["torch"]["python"]).exists()
    assert "capability 6.0 to 9.0" in entries["tensorflow"]["problem"]
    assert "No matching distribution in .... To try again" in entries["paddle"]["problem"]
    assert (set_up(12.0), set_up(12.0, retry=True)) == ([], ["paddle"])
    assert set_up(7.0) == ["torch", "tensorflow", "paddle"]  # another card
    assert set_up(12.0) == ["torch", "paddle"] and "tensorflow" not in set_up(7.0)


@pytest.mark.parametrize("version", [(3, 10, 0), (3, 15, 0)])
def test_a_python_that_the_pins_lack_is_refused(monkeypatch, version):
    monkeypatch.setattr("sys.version_info", version)
    with pytest.raises(SystemExit, match=r"3\.11 to 3\.14"):
        bootstrap.main(["compare"])


def test_pip_is_not_asked_for_paddle_on_a_python_that_it_lacks(monkeypatch, capsys):
    asked = []
    monkeypatch.setattr("sys.version_info", (3, 14, 0))
    monkeypatch.setattr(environment, "install", lambda extra: asked.append(extra) or True)
    monkeypatch.setattr(venv, "create", lambda *_, **__: None)
    environment.set_up([], [])
    assert asked == ["", "torch", "tensorflow"]
    assert "without paddle: it has no build for Python 3.14" in capsys.readouterr().err


@pytest.fixture
def run_with(home, machine, monkeypatch, tmp_path):
    """run_with(source): a run from `home`, whose GPU build of a module `paper` has that source."""
    venv.create(home, symlinks=True)
    lent = f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})"
    (gpu._packages(home) / "lent.pth").write_text(lent)
    (gpu._packages(home) / "paper.py").write_text("BUILD = 'cpu'")
    (tmp_path / "plugin.py").write_text(WORKING)
    create = venv.create
    monkeypatch.setattr(venv, "create", lambda folder, **_: create(folder, symlinks=True))
    monkeypatch.setattr(gpu, "pip_install", lambda python, *words: None)
    assert gpu.create(home / "gpu/paper", []) is None

    def run(source, *options, **entry):
        (gpu._packages(home / "gpu/paper") / "paper.py").write_text(source)
        entry = entry or {"python": "gpu/paper/bin/python", "capabilities": [7.5, 12.9]}
        (home / "gpu/builds.json").write_text(json.dumps({"paper": entry}))
        command = [environment.python_of(home), "-m", "harness", "compare", "matmul:8", *options]
        command += ["--frameworks", "plugin.py", "--budget", "0.01", "--out", "out"]
        env = machine({}, {"name": "P40", "capability": [6, 1]}).env
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        text = (tmp_path / "out/results.json").read_text()
        assert str(tmp_path) not in text and sys.prefix not in text
        results = json.loads(text)
        cells = [(cell["device"], cell["status"]) for cell in results["cells"]]
        return results["contenders"][0], cells, " ".join(done.stdout.split())

    return run


def test_cpu_and_gpu_cells_come_from_the_gpu_build_with_no_interpreter_typed(run_with):
    contender, cells, said = run_with("BUILD = 'gpu'")
    assert (contender["version"], contender["python"]) == ("gpu", ".venv/gpu/paper/bin/python")
    assert cells == [("cpu", "ok"), ("gpu:0", "ok")]
    assert "gpu:1 (P40) has 6.1" in said


@pytest.mark.parametrize(
    "source, entry, words",
    [
        ("raise ImportError('libcudnn.so.9')", {}, "GPU build does not run: it failed to start"),
        ("", {"problem": "installing it failed: no space"}, "installing it failed: no space"),
    ],
)
def test_a_broken_build_costs_only_the_gpu_cells(run_with, source, entry, words):
    contender, cells, said = run_with(source, **entry)
    assert (contender["version"], cells) == ("cpu", [("cpu", "ok")])
    assert words in said


def test_a_mistyped_option_downloads_nothing(home, monkeypatch):
    monkeypatch.setattr(environment, "set_up", lambda *_, **__: None)
    monkeypatch.setattr(environment, "PYTHON", sys.executable)
    monkeypatch.setattr(gpu, "cards", lambda: [{"name": "A", "driver": "580", "capability": 8.0}])
    monkeypatch.setattr(gpu, "create", lambda *_: pytest.fail("it began to download"))
    monkeypatch.setattr("os.execv", lambda _, words: sys.exit(subprocess.call(words)))
    with pytest.raises(SystemExit, match=r"^2$"):
        sys.exit(bootstrap.main(["compare", "--device", "cpu"]))
