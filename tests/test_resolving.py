"""`bootstrap.py resolve`. The thorough test runs the real resolver, which needs a package index."""

import pytest

import bootstrap
from installer import environment, resolving
from installer.builds import ARM, LINUX, WINDOWS
from installer.resolving import Target


@pytest.mark.parametrize(
    "target, unresolvable, said",
    [
        (Target(WINDOWS, (3, 13)), set(), "Python 3.13 on Windows AMD64: resolves\n"),
        (Target(WINDOWS, (3, 14)), {"paddle"}, "resolves, without paddle"),
        (Target(ARM, (3, 11)), {"paddle"}, "resolves, without paddle"),
        (Target(LINUX, (3, 13)), {"hdf5"}, "FAILED\nno wheel"),
        (Target(LINUX, (3, 14)), set(), "FAILED\npaddle can be installed"),
    ],
)
def test_exactly_what_the_installer_leaves_out_may_fail(
    monkeypatch, capsys, target, unresolvable, said
):
    def why_unresolvable(_, extras):
        return "no wheel" if unresolvable.intersection(extras) else None

    monkeypatch.setattr(resolving, "why_unresolvable", why_unresolvable)
    assert resolving.check(target) == ("FAILED" not in said)
    assert said in capsys.readouterr().out


@pytest.mark.thorough
def test_the_pins_resolve_and_one_for_another_python_does_not(monkeypatch, tmp_path):
    monkeypatch.setattr(environment, "ENVIRONMENT", tmp_path)
    assert bootstrap.main(["resolve"]) == 0
    (tmp_path / "pins.txt").write_text("tensorflow==2.22.0\nh5py==3.14.0\n")
    monkeypatch.setattr(resolving, "CONSTRAINTS", tmp_path / "pins.txt")
    assert "h5py" in resolving.why_unresolvable(Target(LINUX, (3, 14)), ["tensorflow"])
    assert not resolving.why_unresolvable(Target(LINUX, (3, 13)), ["tensorflow"])
