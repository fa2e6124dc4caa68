"""A machine with stand-in cards: see tests/stand_in."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest

STAND_IN = Path(__file__).parents[1] / "stand_in"


@dataclass
class Machine:
    folder: Path
    env: dict
    adapter = STAND_IN / "card.py"

    def variant(self, name, body):
        path = self.folder / f"{name}.py"
        header = f"from card import *\nclass Variant(StandIn):\n    name = {name!r}\n"
        path.write_text(f"{header}    {body}\n")
        return path

    def events(self):
        file = self.folder / "events"
        return file.read_text().splitlines() if file.exists() else []


@pytest.fixture(scope="session")
def machine(tmp_path_factory, python_path):
    """machine({}, {"memory": 10}): two cards, with what differs from the usual one."""
    if os.name != "posix":
        pytest.skip("the stand-in finds living processes by signals")

    def make(*cards, driver="580.65.06", visible=None):
        folder = tmp_path_factory.mktemp("machine")
        usual = {"name": "Paper Card", "memory": 3_700_000, "capability": [8, 0]}
        listed = [usual | {"uuid": f"GPU-{n}"} | card for n, card in enumerate(cards or [{}])]
        (folder / "machine.json").write_text(json.dumps({"driver": driver, "cards": listed}))
        visible = visible or ",".join(map(str, range(len(listed))))
        env = {"STAND_IN": str(folder), "CUDA_VISIBLE_DEVICES": visible}
        return Machine(folder, env | {"PYTHONPATH": f"{STAND_IN}{os.pathsep}{python_path}"})

    return make


@pytest.fixture(scope="session")
def compare_on(run_compare):
    def run(machine, *arguments, frameworks=None, devices="gpu", **options):
        options |= {"frameworks": frameworks or [machine.adapter], "env": machine.env}
        return run_compare(*arguments, "--threads", 1, devices=devices, **options)

    return run
