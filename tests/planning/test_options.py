import shlex

import pytest

from harness.model.results import Settings
from harness.planning.contenders import parse_contender
from harness.planning.options import command_line, parse_options
from harness.wire.errors import InputError


@pytest.mark.parametrize(
    "name, text, value",
    [
        ("fail_slower", "12.5%", 0.125),
        ("gpu_memory", "2GB", 2 * 10**9),
        ("gpu_memory", "512MiB", 2**29),
        ("threads", "1, 2,2", [1, 2]),
        ("devices", "cpu,gpu:1", ["cpu", "gpu:1"]),
        ("seed", 0, 0),
    ],
)
def test_values(name, text, value):
    assert parse_options({name: text}) == {name: value}


@pytest.mark.parametrize(
    "name, text",
    [
        ("fail_slower", "10"),
        ("gpu_memory", "2"),
        ("threads", "1,"),
        ("devices", "cuda"),
        ("dtypes", "int8"),
        ("seed", -1),
        ("budget", float("nan")),
        ("timeout", 0),
        ("timeout", 1e308),
        pytest.param("gpu_memory", "9" * 400 + "GB", id="endless memory"),
        pytest.param("fail_slower", "9" * 400 + "%", id="endless percentage"),
        pytest.param("frameworks", "\udcff=numpy", id="not UTF-8"),
        ("preset", "fast"),
    ],
)
def test_a_refusal_names_its_option(name, text):
    with pytest.raises(InputError, match="--" + name.replace("_", "-")):
        parse_options({name: text})


def test_the_recorded_command_keeps_the_users_text_as_text():
    settings = Settings(cases=["my $(work).py"], frameworks=["a b=numpy"], fail_slower=0.1)
    assert shlex.split(command_line(settings))[4:] == [
        *("my $(work).py", "--frameworks", "a b=numpy", "--fail-slower", "10%")
    ]


def test_a_contenders_file_may_have_any_name(tmp_path):
    file = tmp_path / "lr=3@home.py"
    file.touch()
    assert parse_contender(str(file)).adapter == str(file)
    labelled = parse_contender(f"mine={file}")
    assert (labelled.label, labelled.adapter, labelled.python) == ("mine", str(file), None)


def test_commands_are_quoted_for_cmd_on_windows(monkeypatch):
    monkeypatch.setattr("sys.platform", "win32")
    settings = Settings(cases=["matmul:8,16"], data=["C:\\my data\\", "a&b.csv", "c:\\x.npy"])
    assert command_line(settings).removeprefix("python -m harness compare ") == (
        '"matmul:8,16" --data "C:\\my data\\\\" --data "a&b.csv" --data c:\\x.npy'
    )
