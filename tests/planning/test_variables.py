"""Reading --env, and what results may show of it."""

import hashlib
import os
import shlex

import pytest

from harness.model.results import Settings
from harness.planning.options import command_line, parse_options
from harness.planning.variables import recorded_value, variables_to_resume, with_home
from harness.wire.errors import InputError


def parse(option):
    return parse_options({"env": option})["env"]


@pytest.mark.parametrize("value", ["", "a=b:C=d, e", " 'x' $(y)\nz"])
def test_a_value_is_all_that_follows_the_name_and_survives_the_recorded_command(value):
    env = parse([f"f 1:MKL_X={value}"])
    assert env == {"f 1": {"MKL_X": value}} == parse({"f 1": {"MKL_X": value}})
    assert shlex.split(command_line(Settings(env=env)))[4:] == ["--env", f"f 1:MKL_X={value}"]


@pytest.mark.parametrize(
    "option",
    [
        ["A=hunter2"],
        ["A=hunter2:B=c"],
        ["a:hunter2"],
        ["a:A=hunter2", "a:A=other"],
        ["a:A=hunter2\udcff"],
        ["a:A=<hash:0123456789abcdef>"],
        {"A": "hunter2"},
        {"a": {"A=hunter2": ""}},
        {"a": {"A": b"hunter2"}},
        {"a": {"A": "hunter2\0"}},
    ],
)
def test_a_refusal_does_not_quote_the_value(option):
    with pytest.raises(InputError, match="--env") as error:
        parse(option)
    assert "hunter2" not in str(error.value)


def test_only_known_settings_are_shown(monkeypatch):
    monkeypatch.setenv("HOME", "/home/someone")
    assert recorded_value("MKL_DEBUG_CPU_TYPE", "5", []) == "5"
    assert recorded_value("MY_TILE", "5", ["MY_*"]) == "5"
    digest = hashlib.pbkdf2_hmac("sha256", b"5", b"harness --env MKL_LICENSE", 600_000, 8)
    assert recorded_value("MKL_LICENSE", "5", ["*"]) == f"<hash:{digest.hex()}>"
    assert "someone" not in recorded_value("MKL_VERBOSE_OUTPUT_FILE", "/home/someone/log", [])


@pytest.mark.skipif(os.name != "posix", reason="HOME is not the home folder")
def test_a_library_path_loses_the_home_folder_and_gets_it_back(monkeypatch):
    monkeypatch.setenv("HOME", "/home/someone")
    variables = {"LD_PRELOAD": "/home/someone/a.so:/home/someone/b~.so", "OTHER": "~/c"}
    parsed = parse({"a": variables})["a"]
    assert parsed["LD_PRELOAD"] == "~/a.so:~/b~.so"
    assert with_home(parsed) == variables


def test_a_resumed_run_keeps_the_values_that_it_shows():
    recorded = {"a": {"MKL_X": "1"}}
    assert variables_to_resume(recorded, {}) == recorded == variables_to_resume(recorded, recorded)
    for given in ({"a": {"MKL_X": "2"}}, {"b": {"MKL_X": "1"}}):
        with pytest.raises(InputError, match="cannot resume"):
            variables_to_resume(recorded, given)
