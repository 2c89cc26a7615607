import math
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid, ParameterSampler

from repairkit import Bounds, Evaluator, RepairPipeline
from repairkit.assessors import CorrectedQ, PlugIn, PooledQ, Stein
from repairkit.learners import (
    ClippedMean,
    DiagnosticAbstention,
    FunctionLearner,
    Learner,
    ProjectedFallback,
)

BUDGET = {"m": [4096], "n": [4096], "k": [64]}
CELL = {"h": [0.3], **BUDGET}
DEFAULT = {"default": RepairPipeline()}


class Halfway(Learner):
    continuous = True

    def __init__(self, share=0.5):
        self.share = share

    def repair(self, evidence):
        b = evidence.reference
        return b + self.share * (evidence.experimental_coef - b)


class Wrapper(Learner):
    def __init__(self, inner):
        self.inner = inner

    def repair(self, evidence):
        return self.inner.repair(evidence)


class Untouchable(Learner):
    def repair(self, evidence):
        pytest.fail("Work began before the arguments were checked.")


def run(pipelines, grid, **options):
    return Evaluator(pipelines, grid, **{"rtol": 0.02, "random_state": 0} | options).run()


def test_a_nested_key_applies_only_where_it_exists_and_the_figures_are_right():
    frame = run(
        {"mean": RepairPipeline(assessor=CorrectedQ()), "mine": RepairPipeline(Halfway(), Stein())},
        {"h": [0, 0.6], "k": [64], "z": [8, 16], "learner__share": [0.5, 0.9]},
        derive={"m": lambda k: k**3, "n": lambda m: m, "eta": lambda z, k: z / k},
    ).frame
    assert list(frame.columns[:14]) == [
        *("pipeline", "h", "k", "z", "learner__share", "m", "n", "eta", "target", "status"),
        *("learning_mse", "learning_mse_se", "assessment_mse", "assessment_mse_se"),
    ]
    mean, mine = frame[frame.pipeline == "mean"], frame[frame.pipeline == "mine"]
    assert (len(mean), len(mine)) == (4, 8)
    assert mean.learner__share.isna().all()
    share, h = mine.learner__share, mine.h
    exact = (1 - share) ** 2 * (h**2 + 2 / 64**3) + share**2 * (2 + h**2) / 64
    assert (abs(mine.learning_mse - exact) < 4 * mine.learning_mse_se).all()
    np.testing.assert_allclose(frame.learning_ratio, frame.learning_mse * 64 / frame.z)


def test_eta_goes_to_the_outermost_learners_that_have_one():
    pipelines = {
        "fallback": RepairPipeline(ProjectedFallback(9.0), PlugIn()),
        "wrapped": RepairPipeline(Wrapper(DiagnosticAbstention()), PlugIn()),
    }
    results = run(pipelines, CELL | {"eta": [0.5]})
    assert results.pipeline(0).learner.eta == 0.5
    assert results.pipeline(0).get_params()["learner__base__eta"] is None
    assert results.pipeline(1).learner.inner.eta == 0.5
    assert pipelines["fallback"].learner.eta == 9.0
    assert pipelines["wrapped"].learner.inner.eta is None


def test_the_yardstick_is_the_grids_eta_and_else_the_learners_own():
    pipelines = {"gate": RepairPipeline(DiagnosticAbstention(0.2), PooledQ()), **DEFAULT}
    own = run(pipelines, CELL).frame
    assert own.learning_ratio[0] == own.learning_mse[0] / 0.2
    assert math.isnan(own.learning_ratio[1])
    results = run(pipelines, CELL | {"eta": [0.5], "learner__eta": [0.2]})
    assert results.frame.learning_mse[0] == own.learning_mse[0]
    assert list(results.frame.eta) == [0.5, 0.5]


def test_a_whole_part_decides_which_nested_keys_apply():
    given = Halfway()
    grid = CELL | {"learner__share": [0.2, 0.4], "learner": [ClippedMean(), given]}
    results = run(DEFAULT, grid)
    assert list(results.frame.learner) == ["ClippedMean()", "Halfway()", "Halfway()"]
    assert [results.pipeline(row).learner.share for row in (1, 2)] == [0.2, 0.4]
    assert given.share == 0.5


def test_values_that_read_alike_get_distinct_labels():
    functions = [lambda e: e.reference, lambda e: e.experimental_coef]
    pipelines = {"f": RepairPipeline(FunctionLearner(functions[0]))}
    frame = run(pipelines, CELL | {"learner__func": functions}).frame
    assert list(frame.learner__func) == ["<lambda>", "<lambda> #2"]


def test_every_form_of_grid_gives_the_same_cells():
    grid = {"h": np.array([0.0, 0.3]), **BUDGET}
    forms = grid, ParameterGrid(grid), [BUDGET | {"h": [0]}, BUDGET | {"h": (0.3, 0.0)}]
    singles = [{"h": h, "m": 4096, "n": 4096.0, "k": 64} for h in (0, 0.3)]
    forms += singles, pd.DataFrame(singles), pl.DataFrame(singles)
    first, *others = (run(DEFAULT, form).frame for form in forms)
    for frame in others:
        assert frame[first.columns].equals(first)


def test_a_sampler_gives_its_own_settings():
    sampler = ParameterSampler(BUDGET | {"h": stats.uniform()}, 5, random_state=0)
    assert list(run(DEFAULT, sampler).frame.h) == [setting["h"] for setting in sampler]


def test_a_missing_entry_of_a_table_keeps_its_default():
    table = pd.DataFrame([{"h": 0.3, "tau": 1.0, "m": 99}, {"h": 0.3}]).assign(n=99, k=16)
    frame = run(DEFAULT, table, derive={"m": lambda n: n + 1}).frame
    assert (list(frame.tau), list(frame.m)) == ([1, 2], [99, 100])


def test_derive_takes_any_order_and_exact_counts_past_int64():
    derive = {"n": lambda m: m + 1, "m": lambda k, power=3: k**power, "h": lambda tau: tau / 10}
    frame = run(DEFAULT, {"k": np.array([4, 2**24])}, derive=derive).frame
    assert list(frame.n) == [65, 2**72 + 1]
    assert list(frame.h) == [0.2, 0.2]
    assert list(frame.status) == ["ok", "ok"]


def test_states_outside_their_bounds_are_marked():
    grid = CELL | {"zeta": [0, 0.2], "bounds": [Bounds.paper(), Bounds.paper(0.5)]}
    assert list(run(DEFAULT, grid).frame.in_bounds) == [True, True, False, True]


def test_a_cell_that_runs_out_of_draws_says_so():
    frame = run(DEFAULT, CELL, rtol=1e-9, max_draws=20_000).frame
    assert frame.status[0] == "max_draws"
    assert 0 < frame.draws[0] <= 20_000


def test_metrics_and_interval_figures():
    metrics = {"size": lambda draws: abs(draws.coef - draws.scenario.theta)}
    # With nothing declared the interval is Student's, whose coverage is exact.
    row = run(DEFAULT, CELL | {"bounds": [Bounds()]}, metrics=metrics, level=0.9).frame.iloc[0]
    assert row["size"] == pytest.approx(math.sqrt(2 / math.pi * 2.09 / 64), abs=4 * row.size_se)
    assert row.coverage == pytest.approx(0.9, abs=4 * row.coverage_se)
    assert row.interval_width > 0


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"param_grid": CELL | {"tua": [1]}}, "'tua' is not.*Did you mean 'tau'"),
        ({"param_grid": CELL | {"assessor__levl": [0.9]}}, "Did you mean 'assessor__level'"),
        ({"param_grid": BUDGET}, "got no h"),
        ({"param_grid": BUDGET | {"h": 0.3}}, r"param_grid\['h'\] must be a list.*0.3"),
        ({"param_grid": BUDGET | {"h": []}}, "at least one value"),
        ({"param_grid": BUDGET | {"h": [0, math.nan]}}, "h must be a finite number; got nan"),
        ({"param_grid": CELL | {"k": [64, 2.5]}}, "k must be a whole number.*2.5"),
        ({"param_grid": CELL | {"eta": [1, 0]}}, "eta must be a finite number > 0; got 0"),
        ({"param_grid": CELL | {"learner": [ClippedMean]}}, "the class ClippedMean"),
        ({"param_grid": CELL | {"c": range(10**6), "tau": range(10**6)}}, "at most 1,000,000"),
        ({"param_grid": []}, "param_grid must be a dict"),
        ({"derive": {"m": lambda k: k}}, "'m' must be in param_grid or in derive"),
        ({"derive": {"etta": lambda k: 1 / k}}, "Did you mean 'eta'"),
        ({"derive": {"eta": lambda z: z}}, "got the argument 'z'"),
        ({"derive": {"eta": lambda c: c, "c": lambda eta: eta}}, "circle"),
        ({"derive": {"eta": 0.5}}, r"derive\[.eta.\] must be an instance of Callable"),
        ({"pipelines": {}}, "pipelines must be a dict"),
        ({"pipelines": {"a": ClippedMean()}}, r"pipelines\['a'\] must be an instance"),
        ({"metrics": {"learning_mse": abs}}, "'learning_mse', which is taken"),
        ({"metrics": {"h": abs}}, "'h', which is taken"),
        ({"metrics": [abs]}, "metrics must be a dict"),
        ({"rtol": 0}, "rtol must be"),
        ({"max_draws": 3}, "max_draws must be"),
        ({"level": 95}, "level must be"),
        ({"n_jobs": 0}, "n_jobs must be"),
        ({"random_state": -1}, "random_state must be"),
        ({"on_error": "ignore"}, "on_error must be"),
        ({"progress": "yes"}, "progress must be"),
        ({"cache_dir": True}, "cache_dir must be"),
    ],
)
def test_bad_arguments_are_refused_before_any_work(changes, message):
    arguments = {"pipelines": {"a": RepairPipeline(Untouchable())}, "param_grid": CELL} | changes
    with pytest.raises((TypeError, ValueError), match=message):
        Evaluator(**arguments).run()


def test_the_evaluator_is_a_scikit_learn_estimator():
    evaluator = Evaluator(DEFAULT, CELL, rtol=0.02, random_state=0)
    frame = evaluator.run().frame
    assert clone(evaluator).run().frame.equals(frame)
    assert pickle.loads(pickle.dumps(evaluator)).results_.frame.equals(frame)
    assert not evaluator.set_params(random_state=1).run().frame.equals(frame)
    assert "Evaluator" in evaluator._repr_html_()
