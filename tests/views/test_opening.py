"""The first screen of the page, and the screen of the terminal."""

import io

from rich.console import Console

import harness
from harness.views import html, screen
from harness.views.descriptions import describe_workloads
from tests.analysis.test_history import nightly
from tests.analysis.test_training import trained
from tests.views.constructed import cell, everything, large, run

DTYPES = "float32", "float64", "float16", "bfloat16"


def printed(results, verbose=False):
    text = io.StringIO()
    screen.show([results], Console(file=text, width=80), verbose)
    return text.getvalue()


def failing():
    wrong = {"status": "mismatch", "reason": "element [0, 0] is 7"}
    return run(
        [
            each
            for size in (64, 128, 256, 512, 1024, 2048)
            for dtype in DTYPES
            for each in (
                cell("numpy", size * 1e-6, size, dtype=dtype),
                cell("torch", size * 2e-6, size, dtype=dtype),
                cell("mine", None, size, dtype=dtype, **wrong),
            )
        ]
    )


def test_the_terminal_fits_a_screen_unless_asked_for_more():
    for results in (failing(), large()):
        lines = printed(results).splitlines()
        assert len(lines) <= screen.SCREEN_LINES and any("against" in line for line in lines)
    assert "Changing the dtype" in printed(failing(), verbose=True)


def test_a_failure_is_said_once_with_its_reason_and_a_link(visit):
    assert printed(failing()).count("is 7") == printed(failing(), True).count("is 7") == 1
    page = visit(html.render([failing()]))
    (line,) = page.locator(".answer li.bad").all()
    assert line.inner_text().count("matmul:64") == 1 and "is 7" in line.inner_text()
    assert "is 7" in page.locator(line.locator("a").get_attribute("href")).inner_text()


def test_each_term_is_explained_once_and_beside_its_first_use(visit):
    page = visit(html.render([everything()]))
    terms = page.locator(".terms dt").all_inner_texts()
    assert len(terms) == len(set(terms)) and {"baseline:", "cell:", "surely:"} <= set(terms)
    speed = page.locator("section", has=page.get_by_role("heading", name="Speed", exact=True))
    assert "GFLOP/s:" in speed.locator(".terms dt").all_inner_texts()


def test_fifty_runs_are_drawn_with_their_changes(visit):
    page = visit(html.render(nightly(50, lambda n: 1.5 if n >= 30 else 1, upgraded=[10, 30])))
    page.wait_for_selector("#history .js-plotly-plot")
    chart = page.locator("#history .js-plotly-plot").first
    assert chart.evaluate("plot => plot.data.map(line => line.x.length)") == [50] * 3
    assert chart.evaluate("plot => plot.layout.shapes.map(mark => mark.x0)") == [9.5, 29.5]
    assert page.locator("article").count() == 1


def test_a_run_is_named_and_described_in_its_users_words(run_compare, run_harness, tmp_path):
    (tmp_path / "gram.py").write_text(
        '"""Doubles <b>every</b> number.\n\nMore."""\nSHAPES = [4]\n'
        'def inputs(shape, rng):\n    "So many numbers."\n    return (rng.random(shape),)\n'
        'FUNCTIONS = {"numpy": lambda x: x * 2}\n'
    )
    named = run_compare(tmp_path / "gram.py", "--name", "<i>new", out=tmp_path / "runs" / "a")
    run_compare("gram:8", out=tmp_path / "runs" / "b")
    page = (named.out / "report.html").read_text()
    assert "<title>&lt;i&gt;new: " in page
    assert "Doubles &lt;b&gt;every&lt;/b&gt; number. So many numbers." in page
    assert "transpose" in next(describe_workloads(harness.load(tmp_path / "runs" / "b"))).text
    (tmp_path / "runs" / "b").rename(tmp_path / "runs" / "renamed")
    both = run_harness("report", tmp_path / "runs", "--format", "markdown").stdout
    assert "## renamed" in both and r"## \<i\>new" in both


def test_a_training_run_opens_with_who_is_faster_and_leaner_and_breaks_no_figure():
    frameworks = "torch", "tensorflow", "paddle", "jax"
    rows = [
        (who, mode, ms * (n + 1), 300 * (n + 1))
        for n, who in enumerate(frameworks)
        for mode, ms in (("eager", 50), ("compiled", 11))
    ]
    results = run(trained(**dict.fromkeys(("bow", "embedding", "conv", "lstm", "attention"), rows)))
    text = printed(results)
    assert "--verbose" in text and "torch is surely the fastest on all 5 models" in text
    assert "model=embedding" in text and text.count("44.0 ms") == 5
    page = html.render([results])
    assert page.index("fastest on all 5 models") < page.index("tensorflow against torch")
