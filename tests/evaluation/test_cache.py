import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from pandas.testing import assert_frame_equal
from sklearn.exceptions import FitFailedWarning

from repairkit import Bounds, Evaluator, RepairPipeline
from repairkit.assessors import PlugIn, PooledQ
from repairkit.evaluation.execution import measure
from repairkit.learners import DiagnosticAbstention, FunctionLearner, ProjectedFallback

GRID = {"h": [0.0, 0.3], "m": [4096], "n": [4096], "k": [64]}
GATE = RepairPipeline(DiagnosticAbstention(0.25), PooledQ())
NOTEBOOK_CELL = """
from repairkit.learners import Learner
LIMIT = 1e9
def shrink(shift):
    return 0.5 * shift
class Mine(Learner):
    def repair(self, evidence):
        shift = evidence.experimental_coef - evidence.reference
        return evidence.reference + shrink(shift) * (abs(shift) < LIMIT) * (shift < 1e8)
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run with a cache, and return the frame and the number of cells that were computed."""
    calls, estimate_risk = [], measure.estimate_risk

    def counted(*arguments, **options):
        calls.append(None)
        return estimate_risk(*arguments, **options)

    def run(pipeline=GATE, grid=GRID, **options):
        calls.clear()
        options = {"rtol": 0.02, "random_state": 0, "cache_dir": tmp_path / "cache"} | options
        return Evaluator({"a": pipeline}, grid, **options).run().frame, len(calls)

    monkeypatch.setattr(measure, "estimate_risk", counted)
    return run


def of_function(function):
    return RepairPipeline(FunctionLearner(function), PlugIn())


def defined_by(source):
    namespace = {"__name__": "__main__"}
    exec(source, namespace)
    return RepairPipeline(namespace["Mine"](), PlugIn())


def test_a_second_run_computes_only_the_new_cells(run):
    wider = GRID | {"h": [0.6, 0.3, 0]}
    assert run()[1] == 2
    frame, computed = run(grid=wider)
    assert computed == 1
    assert_frame_equal(frame, run(grid=wider, cache_dir=None)[0], check_exact=True)


@pytest.mark.parametrize(
    "change",
    [
        {"random_state": 1},
        {"rtol": 0.01},
        {"max_draws": 10**6},
        {"level": 0.9},
        {"metrics": {"coef": lambda draws: draws.coef}},
        {"grid": GRID | {"eta": [0.26]}},
        {"grid": GRID | {"bounds": [Bounds.paper(0.1)]}},
        {"grid": GRID | {"assessor__target": ["potential"]}},
        {"grid": GRID | {"learner__gate": [False]}},
    ],
)
def test_a_changed_argument_is_recomputed(run, change):
    run()
    assert run(**change)[1] == 2


def test_an_edited_metric_a_patched_rule_and_a_new_version_are_recomputed(run, monkeypatch):
    run(metrics={"mine": lambda draws: draws.coef})
    assert run(metrics={"mine": lambda draws: draws.coef})[1] == 0
    assert run(metrics={"mine": lambda draws: draws.gain})[1] == 2
    run()
    monkeypatch.setattr("repairkit.__version__", "99")
    assert run()[1] == 2
    monkeypatch.setattr(DiagnosticAbstention, "threshold", lambda self, evidence: 0.5)
    assert run()[1] == 2


@pytest.mark.parametrize(
    ("old", "new", "computed"),
    [
        ("LIMIT = 1e9", "\n# The same rule, further down.\nLIMIT = 1e9", 0),
        ("LIMIT = 1e9", "LIMIT = 1e9; reference = 'an unrelated global'", 0),
        ("0.5 * shift", "0.6 * shift", 2),
        # No probe reaches these two, so the code itself must show them.
        ("LIMIT = 1e9", "LIMIT = 2e9", 2),
        ("shift < 1e8", "shift < 2e8", 2),
    ],
)
def test_a_rule_redefined_in_a_notebook(run, old, new, computed):
    run(defined_by(NOTEBOOK_CELL))
    assert run(defined_by(NOTEBOOK_CELL.replace(old, new)))[1] == computed


@pytest.mark.parametrize("limits", [("0.1", "0.2"), ("2.0", "2.1")], ids=["bulk", "far tail"])
def test_the_probes_see_a_change_that_no_code_shows(run, tmp_path, limits):
    file = tmp_path / "limit"
    pipeline = of_function(lambda e: np.minimum(e.experimental_coef, float(file.read_text())))
    file.write_text(limits[0])
    first, _ = run(pipeline)
    again, computed = run(pipeline)
    assert computed == 0
    assert again.equals(first)
    file.write_text(limits[1])
    assert run(pipeline)[1] == 2


def test_cached_cells_of_built_in_rules_are_not_prepared(run, monkeypatch):
    pipeline = RepairPipeline(ProjectedFallback(0.25), PooledQ())
    first, _ = run(pipeline)
    monkeypatch.setattr(measure, "Trial", None)
    monkeypatch.setattr("repairkit.evaluation.execution.runner.prepare", None)
    assert run(pipeline)[0].equals(first)


def test_runs_may_share_a_folder_at_the_same_time(run):
    with ThreadPoolExecutor(2) as pool:
        (one, _), (other, _) = pool.map(run, [GATE, GATE])
    frame, computed = run()
    assert (one.equals(frame), other.equals(frame), computed) == (True, True, 0)


def test_an_unseeded_run_resumes(run, tmp_path):
    first, _ = run(random_state=None)
    again, computed = run(random_state=None)
    assert computed == 0
    assert again.equals(first)
    assert not run(random_state=None, cache_dir=tmp_path / "other")[0].equals(first)


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[:200],
        lambda text: b"",
        lambda text: b"\xff" * 9,
        lambda text: text.replace(b"1", b"2"),
    ],
)
def test_a_damaged_file_is_recomputed(run, tmp_path, damage):
    first, _ = run()
    file = next(tmp_path.rglob("*.cell"))
    file.write_bytes(damage(file.read_bytes()))
    again, computed = run()
    assert computed == 1
    assert again.equals(first)
    assert run()[1] == 0


def test_failures_are_not_cached_and_warnings_are(run, tmp_path):
    def moody(evidence):
        warnings.warn("shaky", FutureWarning, stacklevel=1)
        (tmp_path / "needed").stat()
        return evidence.reference

    with pytest.warns(FitFailedWarning), pytest.warns(FutureWarning):
        run(of_function(moody))
    assert not list(tmp_path.rglob("*.cell"))
    (tmp_path / "needed").touch()
    for computed in 2, 0:
        with pytest.warns(FutureWarning, match="shaky"):
            assert run(of_function(moody))[1] == computed


@pytest.mark.parametrize("random_state", [0, None])
def test_a_folder_that_takes_no_file_costs_only_the_cache(run, monkeypatch, random_state):
    def full(*arguments, **options):
        raise OSError("No space left on device")

    monkeypatch.setattr("repairkit.evaluation.execution.cache.write_atomically", full)
    with pytest.warns(UserWarning, match="No space left") as seen:
        frame, _ = run(random_state=random_state)
    assert len(seen) == 1
    assert set(frame.status) == {"ok"}
