import pytest

import harness


def test_cells_that_do_not_fit_together_run_in_groups_that_share_the_baseline(monkeypatch):
    # At 64×64 a paused cell holds 49 kB and a running one 98 kB more, so two fit and three do not.
    monkeypatch.setattr("harness.run.measure.free_memory", lambda: 230_000)
    labelled = [f"{label}=numpy" for label in "abc"]
    a, b, c = harness.compare("matmul:64", frameworks=labelled, devices="cpu", budget=0.05).cells
    assert b.versus.baseline == c.versus.baseline == a.id
    assert set(a.rounds) & set(b.rounds) and set(a.rounds) & set(c.rounds)
    assert not set(b.rounds) & set(c.rounds)
    assert c.versus.ratio == pytest.approx(c.median_s / a.median_s)
