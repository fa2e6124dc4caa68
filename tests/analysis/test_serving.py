"""The answer for a model names the fastest variant that is accurate enough, and no other."""

import random

from harness.analysis.claims import Choice
from harness.analysis.serving import advice_by_batch, kept_accuracy
from harness.model.results import Serving
from harness.stats.verdicts import versus
from harness.views import html, markdown
from harness.views.charts.serving import accuracy_by_time
from harness.views.first_screen import first_screen
from harness.views.palette import palette
from tests.views.constructed import agreement, cell, run

NAMES = {"torch": "PyTorch", "onnxruntime": "ONNX Runtime"}


def variant(contender, time_s, cosine, batch=16, dtype="float32", quantised=False):
    serving = Serving(
        model=None,
        batch=batch,
        is_original=(contender, dtype) == ("torch", "float32"),
        quantised=quantised,
        examples=128,
        making=["export()"] if contender == "onnxruntime" else [],
        lines=[f"run_{contender}_{dtype}_{quantised}()"],
    )
    made = cell(
        contender,
        time_s,
        batch,
        noise=0,
        workload="model",
        case_name=f"batch of {batch}",
        contender_name=NAMES[contender],
        dtype=dtype,
        implementation="int8" if quantised else None,
        serving=serving,
        agreement=agreement(accept="cosine=0.99", measured={"cosine": cosine}),
    )
    made.id += "/int8" if quantised else ""
    if cosine < 0.99:
        made.serving.unranked_s, made.median_s, made.status = made.median_s, None, "unsupported"
        made.reason = f"not accurate enough: it has cosine {cosine}, under 0.99"
    return made


def run_of(cells):
    results = run(cells)
    results.settings.accept = "cosine=0.99"
    return results


def test_a_faster_variant_that_just_misses_is_shown_and_not_advised():
    results = run_of(
        [
            variant("torch", 0.079, 1),
            variant("torch", 0.042, 0.99951, dtype="bfloat16"),
            variant("onnxruntime", 0.060, 1),
            variant("onnxruntime", 0.023, 0.989, quantised=True),
        ]
    )
    screen = first_screen(results)
    assert screen.headline == (
        "For the batch of 16, use PyTorch bfloat16: it is 1.9× as fast as PyTorch. PyTorch "
        "bfloat16 keeps close to the original's answer (cosine similarity 0.99951 or more), on 128 "
        "test examples."
    )
    lines, missed = screen.guidance
    assert missed.text == (
        "For the batch of 16, ONNX Runtime int8 takes 23.0 ms, but it has cosine 0.989, under 0.99."
    )
    assert lines.code == "run_torch_bfloat16_False()"
    rows = [[entry.text for entry in row[1:]] for row in screen.table.rows]
    assert rows[0] == ["PyTorch bfloat16", "42.0 ms", "1.9× faster", "381", "0.99951", "use"]
    assert rows[-1] == ["ONNX Runtime int8", "23.0 ms", "not accurate enough", "696", "0.98900", ""]

    ((chart,),) = accuracy_by_time(results, palette([results])).sets.values()
    hollow = [trace for trace in chart["data"] if "-open" in str(trace["marker"]["symbol"])]
    assert [(trace["name"], trace["y"]) for trace in hollow] == [("ONNX Runtime int8", [0.989])]
    assert "run_onnxruntime_float32_True()" in html.render([results])
    assert "What really ran" in markdown.render([results])


def test_one_winner_at_every_batch_size_takes_one_sentence():
    cells = []
    for batch, time_s in ((1, 0.25), (16, 0.5)):
        cells += [variant("torch", 1, 1, batch), variant("onnxruntime", time_s, 1 - 1e-13, batch)]
    assert first_screen(run_of(cells)).headline.startswith(
        "For batches of 1 and 16, use ONNX Runtime: it is 2.0× to 4.0× as fast as PyTorch. ONNX "
        "Runtime keeps close to the original's answer (cosine similarity 0.99999 or more)"
    )


def test_on_generated_runs_no_accurate_variant_clearly_beats_the_advice():
    switches = 0
    for seed in range(60):
        rng = random.Random(seed)
        cells = []
        for batch in (1, 16):
            cells.append(variant("torch", 1, 1, batch))
            for contender, how in [
                ("torch", {"dtype": "float16"}),
                ("onnxruntime", {}),
                ("onnxruntime", {"quantised": True}),
            ]:
                time_s, cosine = rng.choice([0.3, 0.6, 1, 2]), rng.choice([0.9, 0.995, 0.9999])
                cells.append(variant(contender, time_s, cosine, batch, **how))
        results = run_of(cells)
        advice = advice_by_batch(results)
        assert [claim.cell.serving.batch for claim in advice] == [1, 16]
        for claim in advice:
            assert claim.cell.agreement.measured["cosine"] >= 0.99
            rivals = [c for c in results.by_case()[claim.cell.case] if c.status == "ok"]
            assert all(versus(rival, claim.cell).ratio > 0.95 for rival in rivals)
        chosen = [c.cell for c in advice if isinstance(c, Choice) and not c.is_baseline]
        if chosen:
            switches += 1
            worst = min(each.agreement.measured["cosine"] for each in chosen)
            assert kept_accuracy(results).worst == worst
    assert switches > 20
