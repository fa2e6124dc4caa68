"""The first screen of the page, and the screen of the terminal."""

import io

from rich.console import Console

import harness
from harness.model.explanation import Explanation, Trial
from harness.stats.verdicts import versus
from harness.views import html, markdown, screen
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
        assert len(lines) <= screen.SCREEN_LINES and "At a glance" in lines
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
    opening = "Stay with torch compiled in all 5 cases: it is 2.0× as fast as tensorflow compiled."
    assert " ".join(text.split()).startswith(f"{opening} torch needs the least memory in all 5")
    assert "model=embedding" in text and text.count("4.0× slower") == 5


def test_every_view_opens_with_the_same_answer_and_gives_it_once():
    results = run([cell(who, s, size) for size in (8, 9) for who, s in (("a", 2), ("b", 1))])
    answer = "Use b at matmul:8 and matmul:9: it is 2.0× as fast as a. All 4 results are correct"
    page = html.render([results]).partition("<main>")[2].partition("</main>")[0]
    for view in (printed(results), markdown.render([results]), results._repr_html_(), page):
        text = " ".join(view.split())
        assert text.count(answer) == 1 and text.index(answer) < 200


def test_many_explanations_fit_a_screen_with_the_remedy_first():
    results = run([cell(f"c{n}", n + 1) for n in range(9)])
    helps = Trial(name="X=5", cause="k", suspicion="it lags", paste="export X=5", status="ok")
    helps.confirmed = versus(cell("a", 1), cell("b", 2))
    results.explanations = [
        Explanation(cell=each.id, fastest=results.cells[0].id, trials=[helps] if n == 0 else [])
        for n, each in enumerate(results.cells[1:])
    ]
    lines = printed(results).splitlines()
    assert len(lines) <= screen.SCREEN_LINES and lines.index("export X=5") < 10
