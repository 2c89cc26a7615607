"""Bad input gets an error that names its cause, and sound input gets none."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from repairkit import ModelRepair, assess_model
from repairkit.uplift.encoding import Covariates
from repairkit.uplift.experiment import Experiment
from repairkit.uplift.overlap import KnownArms
from repairkit.uplift.randomisation import require_randomised


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda X: X[:, :2], r"one effect for each row.*\(600, 2\)"),
        (lambda X: 1.0, "one effect for each row"),
        (lambda X: np.where(X[:, 0] > 2, np.nan, 1), "predictions of model must be finite"),
        (lambda X: ["high"] * len(X), "must hold numbers"),
        (object(), "predict method or be a function"),
        (LogisticRegression().fit(np.eye(4), [0, 1, 0, 1]), "is a classifier"),
    ],
)
def test_bad_models(trial, model, message):
    with pytest.raises((ValueError, TypeError), match=message):
        trial.repair(model)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"propensity": 1}, "propensity must be"),
        ({"propensity": np.r_[0, np.full(599, 0.5)]}, "strictly between 0 and 1"),
        ({"propensity": 0.1}, "does not fit the sizes of the arms"),
        ({"weights": np.r_[1e6, np.ones(599)]}, "Very unequal weights"),
        ({"X": pd.DataFrame(np.ones((600, 4)), columns=list("abca"))}, "repeats the names 'a'"),
        ({"weights": np.r_[-1, np.ones(599)]}, "0 or more"),
        ({"cluster": np.arange(600) % 8}, "8 treated clusters"),
        ({"treatment": np.arange(600) % 3}, "Keep two arms"),
        ({"treatment": np.arange(600) % 2 + 1}, "treated="),
        ({"treatment": np.arange(600) < 6}, "6 treated rows"),
        ({"treatment": "arm"}, "one value for each of the 600 rows"),
        ({"y": np.arange(600) % 60 == 0}, "10 events"),
        ({"y": np.r_[np.nan, np.arange(599)]}, "y is missing or infinite in 1 row"),
        ({"X": np.ones(600)}, "one row for each person"),
        ({"log": np.ones((9, 4))}, r"tuple \(X, y, treatment\)"),
        ({"log": (np.eye(20, 3), np.arange(20), np.arange(20) % 2)}, "4 columns, where 3"),
    ],
)
def test_bad_experiments(trial, change, message):
    arguments = {"X": trial.X, "y": trial.y, "treatment": trial.t} | change
    with pytest.raises((ValueError, TypeError), match=message):
        ModelRepair(trial.biased).fit(**arguments)


@pytest.mark.parametrize("kind", ["copy", "threshold", "codes", "names"])
def test_a_column_that_determines_the_treatment(trial, kind):
    teacher = 2 * (np.arange(600) % 25) + trial.t
    leaks = {
        "copy": trial.t,
        "threshold": trial.t + np.linspace(0, 0.9, 600),
        "codes": teacher,
        "names": [f"teacher {at}" for at in teacher],
    }
    X, repair = (
        pd.DataFrame({"age": trial.X[:, 0], "leak": leaks[kind]}),
        ModelRepair(lambda X: X.age),
    )
    with pytest.raises(ValueError, match="'leak' determines the treatment"):
        repair.fit(X, trial.y, treatment=trial.t)
    if kind == "names":
        report = repair.fit(X, trial.y, treatment=trial.t, cluster=teacher).assess()
        assert report.evidence.study.experimental_clusters == 50


@pytest.mark.parametrize("chance", [0.03, 0.5])
def test_sound_experiments_are_not_refused(chance):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=2000), *(rng.integers(at, size=2000) for at in (2, 400))])
    columns = Covariates(X, "experimental").columns
    for _ in range(200):
        t = 1.0 * (rng.random(2000) < chance)
        require_randomised(
            columns, Experiment(t, t, np.full(2000, chance), np.full(2000, 1 / 2000))
        )


def test_a_log_that_holds_rows_of_the_experiment(trial, draw):
    earlier = draw(1000, seed=1)
    log = [np.concatenate([getattr(earlier, at), getattr(trial, at)[:100]]) for at in "Xyt"]
    with pytest.raises(ValueError, match="log seems to hold rows of the experiment"):
        trial.repair(log=log)


@pytest.mark.parametrize(("levels", "chance", "size"), [(3, 0.5, 1), (900, 0.03, 1), (60, 0.5, 10)])
def test_a_log_of_the_same_people_at_another_time_is_not_refused(levels, chance, size):
    rng = np.random.default_rng(0)
    clusters = np.arange(600) // size
    people = 1.0 * (clusters % levels)[:, None]
    logged = KnownArms(people, 1.0 * (people[:, 0] % 3 == 0))
    for _ in range(200):
        t = 1.0 * (rng.random(600) < chance)[clusters]
        experiment = Experiment(t, t, np.full(600, chance), np.full(600, 1 / 600), clusters)
        assert not logged.overlaps(people, experiment)


def test_people_who_are_almost_never_treated(trial):
    chance = np.where(trial.X[:, 0] > 1, 1e-4, 0.5)
    with pytest.raises(ValueError, match="propensity near 0 or 1"):
        ModelRepair(trial.biased).fit(
            trial.X, trial.y, treatment=trial.t * (chance == 0.5), propensity=chance
        )


@pytest.mark.parametrize("rows", [slice(None), slice(None, None, -1), slice(200)])
def test_a_repair_cannot_be_judged_on_its_own_rows_as_if_they_were_fresh(trial, rows):
    X, y, t = trial.X[rows], trial.y[rows], trial.t[rows]
    with pytest.raises(ValueError, match="new was fitted on these rows"):
        assess_model(trial.biased, trial.repair(), X, y, treatment=t)


def test_a_repair_can_be_judged_on_the_same_people_randomised_again(trial, draw):
    t = draw(seed=1).t
    y = trial.y + (t - trial.t) * trial.effect(trial.X)
    report = assess_model(trial.biased, trial.repair(), trial.X, y, treatment=t)
    assert report.verdict == "improved"
