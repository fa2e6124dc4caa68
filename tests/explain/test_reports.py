"""Reading the libraries' own reports, and saying only what the results bear out."""

from types import SimpleNamespace

import pytest

from frameworks._knowledge import library_suspects
from frameworks.numpy import NumpyAdapter
from harness.analysis import causes
from harness.explain.observing import Observations
from harness.explain.subjects import choose_subjects
from harness.explain.suspects import Subject, more_arithmetic, suspects_of, time_shares
from harness.model.explanation import Cause, Explanation, Limit, Trial
from harness.model.results import Versus
from harness.run.cell import Measurement
from harness.wire.observations import Cost, Loop, Profile
from harness.worker.adapters import describe
from harness.worker.libraries import mkl_in, onednn_in
from tests.views.constructed import cell
from tests.views.constructed import run as results

MKL = "MKL_VERBOSE {} Product build 20240605 for Intel(R) 64 architecture {} processors, Lnx\n"
SGEMM = "MKL_VERBOSE SGEMM(N,N,6,6,6,0x7f,0x7f,6) 1.2ms CNR:OFF Dyn:1 FastMM:1 TID:0  NThr:2\n"
AVX2 = "Intel(R) Advanced Vector Extensions 2 (Intel(R) AVX2) enabled"


@pytest.mark.parametrize(
    ("release", "processors", "version", "instructions", "remedies"),
    [
        ("Intel(R) MKL 2019.0 Update 5", "Intel(R) Architecture", "2019.5", "generic", 1),
        ("Intel(R) MKL 2020.0 Update 1", "Intel(R) Architecture", "2020.1", "generic", 0),
        ("oneMKL 2024.0 Update 2", "Intel(R) Architecture", "2024.2", "generic", 0),
        ("oneMKL 2025.1", AVX2, "2025.1", "AVX2", 0),
        ("Intel(R) MKL 2019.0 Update 5", AVX2, "2019.5", "AVX2", 0),
    ],
)
def test_mkl_is_read(monkeypatch, release, processors, version, instructions, remedies):
    (mkl,) = mkl_in(MKL.format(release, processors) + SGEMM)
    assert (mkl.version, mkl.instructions, mkl.threads) == (version, instructions, 2)
    assert mkl.kernels == ["SGEMM"]
    monkeypatch.setattr("frameworks._knowledge.is_amd", lambda: True)
    monkeypatch.delenv("MKL_DEBUG_CPU_TYPE", raising=False)
    assert len(list(library_suspects([mkl], []))) == remedies


def test_a_library_that_ran_no_kernel_is_not_named():
    heading = (
        "onednn_verbose,v1,info,oneDNN v3.12.0 (commit 1)\nonednn_verbose,v1,info,cpu,isa:AVX2\n"
    )
    assert not mkl_in(MKL.format("oneMKL 2025.1", AVX2)) and not onednn_in(heading)
    (onednn,) = onednn_in(
        heading + "onednn_verbose,v1,primitive,exec,cpu,matmul,brg:avx2,undef,1\n"
    )
    assert (onednn.version, onednn.kernels) == ("3.12.0", ["matmul brg:avx2"])


def test_only_a_cell_that_is_well_behind_or_alone_in_its_dtype_is_explained():
    cells = [cell("a", 1e-3), cell("b", 1.1e-3), cell("c", 2e-3), cell("a", 9e-3, dtype="float16")]
    chosen = [(each.id, rival and rival.id) for each, rival in choose_subjects(cells)]
    assert chosen == [(cells[2].id, cells[0].id), (cells[3].id, None)]


def gap(ratio, verdict, width=1.03):
    doubt = "the machine was busy" if verdict == "unsure" else None
    bounds = {"low": ratio / width, "high": ratio * width}
    return Versus(baseline="", ratio=ratio, verdict=verdict, rounds=12, doubt=doubt, **bounds)


def explained_run(confirmed, versus_fastest=None, **fields):
    run = results([cell("numpy", 1e-3), cell("paddle", 4e-3)])
    trial = Trial(
        name="X=5", cause="k", suspicion="it lags", paste="export X=5", status="ok", checked=True
    )
    trial.first_ratio, trial.confirmed, trial.versus_fastest = 0.1, confirmed, versus_fastest
    found = [Cause(kind="k", because="it dawdles", share=0.7)] if trial.helps else []
    slow, fastest = run.cells[1].id, run.cells[0].id
    run.explanations = [
        Explanation(cell=slow, fastest=fastest, causes=found, trials=[trial], **fields)
    ]
    return run


@pytest.mark.parametrize(
    ("confirmed", "versus_fastest", "ending"),
    [
        (gap(0.25, "faster"), gap(1.01, "tie"), "it is 4.0× as fast, and level with numpy."),
        (gap(0.5, "faster"), gap(2, "slower"), "but still takes 2.0× as long as numpy."),
        (gap(0.25, "faster"), gap(1.1, "unsure", 1.3), "and no longer clearly slower than numpy."),
        (gap(0.98, "tie"), None, "guess was that it lags. The one remedy tried did not help."),
        (gap(0.5, "unsure"), None, "it looks 2.0× as fast, but that is unsure."),
    ],
)
def test_the_gain_is_that_of_the_new_rounds(confirmed, versus_fastest, ending):
    (statement,) = causes.conclusions(explained_run(confirmed, versus_fastest))
    assert statement.text.removesuffix(" To apply it:").endswith(ending)
    assert ("because it dawdles" in statement.text) == (confirmed.verdict == "faster")


@pytest.mark.parametrize(
    ("operations", "size", "start", "ending"),
    [
        (
            1e8,
            10**6,
            "At this machine's best arithmetic speed",
            "would take 1.00 ms. It takes 4.0× as long",
        ),
        (
            1e6,
            2 * 10**7,
            "At this machine's best memory speed",
            "would take 2.00 ms. It takes 2.0× as long",
        ),
        (1e6, 10**8, "At this machine's best memory speed", "some of the textbook's work"),
    ],
)
def test_the_longer_of_the_two_limits_binds(operations, size, start, ending):
    limit = Limit(peak_flops=1e11, peak_bytes_s=1e10, operations=operations, bytes=size)
    (item,) = causes.explained(explained_run(None, limit=limit))
    assert causes.limit_text(item).startswith(start) and causes.limit_text(item).endswith(ending)


@pytest.mark.parametrize(
    ("time_s", "known", "lines"), [(4, True, 1), (1.2, True, 0), (4, False, 0)]
)
def test_a_known_slowness_is_named_only_beside_a_large_gap(time_s, known, lines):
    run = results([cell("numpy", 1e-3), cell("paddle", time_s * 1e-3)])
    for each in run.cells:
        each.operations = 2e9
    run.contenders[1].known_slowness = "a slow BLAS" if known else None
    said = [statement.code for statement in causes.known_slowness(run)]
    assert len(said) == lines and all(text.endswith(f"{run.command} --explain") for text in said)


def profile(**fields):
    nothing = {"lines": [], "operations": [], "copies": [], "compiling": 0.0, "loop": None}
    return Profile(**nothing | {"page_faults": None} | fields)


@pytest.mark.parametrize(
    ("seen", "fields", "measured", "to_prove"),
    [
        (profile(), {}, [], []),
        (profile(loop=Loop("f:3", 900, 0.9)), {}, ["Python loop"], []),
        (profile(loop=Loop("f:3", 900, 0.1)), {}, [], []),
        (profile(loop=Loop("f:3", 900, 0.9), compiling=0.8), {}, ["recompiling"], []),
        (profile(loop=Loop("f:3", 900, 0.9)), {"collector_share": 0.7}, ["garbage collector"], []),
        (profile(), {"collector_share": 0.2}, [], ["garbage collector"]),
        (profile(copies=[Cost("ndarray.astype", 1, 0.6)]), {}, ["copies"], []),
        (profile(copies=[Cost("ndarray.astype", 1, 0.1)]), {}, [], []),
        (profile(), {"cores_busy": 0.1}, ["waiting"], []),
        (profile(page_faults=0.7), {}, [], ["page faults"]),
        (profile(), {"subnormal_share": 0.5}, [], ["subnormal numbers"]),
    ],
)
def test_a_suspect_is_a_cause_by_itself_only_with_a_large_measured_share(
    seen, fields, measured, to_prove
):
    record, observed = (
        cell("numpy", 1e-3, **{"cores_busy": 1.0} | fields),
        Observations(profile=seen),
    )
    worker, machine = (
        SimpleNamespace(description=describe(NumpyAdapter, {}), on_gpu=False),
        results([record]).machine,
    )
    remote = SimpleNamespace(
        operands=[],
        compiles=False,
        is_model=False,
        worker=worker,
        run=SimpleNamespace(machine=machine),
    )
    timed = Measurement(remote)
    found = suspects_of(Subject(timed, record, observed, time_shares(timed, record, observed)))
    assert [each.kind for each in found if each.share is not None] == measured
    assert [each.kind for each in found if each.share is None] == to_prove


@pytest.mark.parametrize(
    ("fastest_s", "subject_s", "is_cause"), [(0.5, 1.0, True), (0.9, 1.5, False), (0.3, 0.6, False)]
)
def test_only_a_rival_that_beats_the_peak_is_said_to_skip_arithmetic(
    fastest_s, subject_s, is_cause
):
    limit = Limit(peak_flops=1e11, peak_bytes_s=1e10, operations=1e11, bytes=8)
    assert bool(more_arithmetic(cell("b", subject_s), cell("a", fastest_s), limit)) == is_cause
