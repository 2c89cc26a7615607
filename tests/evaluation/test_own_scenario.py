"""A scenario that the Evaluator knows nothing about."""

from collections.abc import Callable
from dataclasses import dataclass, make_dataclass

import joblib
import numpy as np
import pytest
from pandas.testing import assert_frame_equal

from repairkit import (
    BaseScenario,
    Bounds,
    Evaluator,
    Evidence,
    RepairPipeline,
    Results,
    SignBlindScenario,
    VectorScenario,
)
from repairkit.assessors import PlugIn
from repairkit.learners import FunctionLearner
from repairkit.risk import Figure


@dataclass(frozen=True, kw_only=True, eq=False)
class Sites(BaseScenario):
    """The effect is the mean over sites, and the experiment's error is 1/√size."""

    effects: np.ndarray
    size: int
    link: Callable | None = None
    budget_fields = ("size",)
    n_axes = 1
    figures = (
        Figure("report_error", lambda draws: draws.assessment_loss, "assessment"),
        Figure("repair_error", lambda draws: draws.learning_loss, "learning"),
    )

    @property
    def theta(self):
        return (self.link or np.mean)(self.effects)

    def from_points(self, points):
        se = self.size**-0.5
        return Evidence.from_fields(
            observational_coef=0.0,
            observational_se=1.0,
            experimental_coef=self.theta + se * points[0],
            experimental_se=se,
        ), 0.0


def shrunk(share):
    return RepairPipeline(FunctionLearner(lambda e: share * e.experimental_coef), PlugIn())


PIPELINES = {"half": shrunk(0.5), "whole": shrunk(1.0)}
# The last two differ only where their labels are cut short.
EFFECTS = [np.zeros(20), np.ones(20), np.where(np.arange(20) == 10, 21.0, 1.0)]
GRID = {"effects": EFFECTS, "size": [4, 100]}


def run(grid=GRID, **options):
    return Evaluator(PIPELINES, grid, scenario=Sites, rtol=0.01, random_state=0, **options).run()


def test_array_fields_get_labels_right_risks_and_ranks():
    results = run(GRID | {"effects": [*EFFECTS, np.ones(20)], "eta": [0.3]})
    frame = results.frame
    ones = "[1, 1, ..., 1]"
    assert list(frame.effects.unique()[1:]) == [ones, f"{ones} #2"]
    theta, share = np.tile(np.repeat([0, 1, 2], 2), 2), np.repeat([0.5, 1], 6)
    exact = (1 - share) ** 2 * theta**2 + share**2 / frame["size"]
    assert (abs(frame.repair_error - exact) < 4 * frame.repair_error_se).all()
    best = results.best()
    assert best[["size", "pipeline"]].to_numpy().tolist() == [[4, "whole"], [100, "whole"]]
    assert list(best.worst_effects) == [f"{ones} #2"] * 2
    assert "baseline_report_error" in results.compare("half")


def test_workers_and_the_cache_take_arrays_and_functions(tmp_path):
    grid = GRID | {"link": [lambda effects: effects.min(), lambda effects: effects.max()]}
    expected = run(grid).frame
    with joblib.parallel_config(backend="multiprocessing", n_jobs=2):
        assert_frame_equal(run(grid, cache_dir=tmp_path).frame, expected, check_exact=True)
    files = {file: file.stat().st_ino for file in tmp_path.rglob("*.cell")}
    assert_frame_equal(run(grid, cache_dir=tmp_path).frame, expected, check_exact=True)
    assert len(files) == len(expected) == 24
    assert files == {file: file.stat().st_ino for file in tmp_path.rglob("*.cell")}


def test_saved_results_open_without_the_class(tmp_path):
    results, path = run(GRID | {"link": [None, np.median], "eta": [0.3]}), tmp_path / "file"
    results.save(path)
    loaded = Results.load(path)
    assert_frame_equal(loaded.frame, results.frame, check_exact=True)
    assert_frame_equal(loaded.ranking(), results.ranking(), check_exact=True)
    with pytest.raises(ValueError, match="needs the class as scenario="):
        loaded.scenario(0)
    loaded = Results.load(path, scenario=Sites)
    assert loaded.replay(8, pipeline=PIPELINES["half"]).equals(results.replay(8))
    with pytest.raises(ValueError, match="must be plain data"):
        loaded.scenario(1)


def test_errors_name_the_users_fields():
    with pytest.raises(ValueError, match=r"not a Sites field.*Did you mean 'size'"):
        run({"effects": EFFECTS, "sizes": [4]})
    with pytest.raises(TypeError, match="subclass of BaseScenario"):
        Evaluator(PIPELINES, GRID, scenario=Sites(effects=EFFECTS[0], size=4)).run()


@pytest.mark.parametrize(
    ("fields", "members", "message"),
    [
        ([], {}, "with fields, under @dataclass"),
        (["theta", "eta"], {}, "gives 'eta' to pipelines"),
        (["theta"], {"budget_fields": ("size",)}, "budget_fields must be one of 'theta'"),
        (["theta"], {"figures": Sites.figures[:1]}, "role 'learning'"),
    ],
)
def test_a_faulty_class_is_refused(fields, members, message):
    kind = make_dataclass("Mine", fields, bases=(BaseScenario,), namespace=members, frozen=True)
    with pytest.raises((TypeError, ValueError), match=message):
        Evaluator(PIPELINES, {"theta": [0]}, scenario=kind).run()


def test_each_of_our_scenarios_is_rebuilt_from_a_file(tmp_path):
    grids = {
        VectorScenario: {"theta": [np.arange(3.0)], "bias": [0.5], "experimental_se": [1]},
        SignBlindScenario: {"h": [0.3], "m": [99], "n": [99], "k": [16]}
        | {"cheap_variance": [2.0], "diagnostic_variance": [2.0], "bounds": [Bounds()]},
    }
    for kind, grid in grids.items():
        pipelines = {"plug-in": RepairPipeline(assessor=PlugIn())}
        results = Evaluator(pipelines, grid, scenario=kind, rtol=0.2, random_state=0).run()
        results.save(tmp_path / "file")
        assert Results.load(tmp_path / "file").scenario(0) == results.scenario(0)


def test_a_target_function_is_averaged_over_many_effects():
    pipelines = {"a": RepairPipeline(assessor=PlugIn(lambda theta: theta))}
    grid = {"theta": [np.arange(4.0)], "bias": [0.5], "experimental_se": [2]}
    row = Evaluator(pipelines, grid, scenario=VectorScenario, rtol=0.03, random_state=0).run().frame
    assert row.assessment_mse[0] == pytest.approx(2**2 / 4, abs=4 * row.assessment_mse_se[0])
