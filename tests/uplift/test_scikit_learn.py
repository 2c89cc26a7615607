"""`ModelRepair` inside scikit-learn's machinery."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
import sklearn
from sklearn.base import clone
from sklearn.exceptions import FitFailedWarning, NotFittedError
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from repairkit import ModelRepair


class FitsOnce(LinearRegression):
    def fit(self, X, y):
        assert not hasattr(self, "coef_")
        return super().fit(X, y)


@pytest.fixture
def model(trial):
    return FitsOnce().fit(trial.people, trial.biased(trial.people))


@pytest.fixture
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


def test_a_clone_keeps_the_model_and_forgets_the_fit(trial, model):
    repair = trial.repair(model, Ridge(3))
    twin = clone(repair)
    assert twin.model is model
    assert twin.correction is not repair.correction
    assert twin.correction.alpha == 3
    with pytest.raises(NotFittedError):
        twin.predict(trial.X)
    with pytest.raises(ValueError, match="never refitted"):
        twin.set_params(model__fit_intercept=False)


@pytest.mark.usefixtures("routing")
def test_a_search_finds_the_better_correction(trial, model):
    search = GridSearchCV(ModelRepair(model, Ridge()), {"correction__alpha": [1e9, 1]}, cv=3)
    search.fit(trial.X, trial.y, treatment=trial.t, propensity=0.5)
    assert search.best_params_ == {"correction__alpha": 1}
    assert search.best_estimator_.model is model


@pytest.mark.usefixtures("routing")
def test_cross_validation_routes_every_column(draw, model):
    trial, groups = draw(3000), np.arange(3000) // 5
    params = {
        "treatment": np.where(trial.t, "new", "usual"),
        "treated": "new",
        "propensity": np.full(3000, 0.5),
        "weights": np.ones(3000),
        "cluster": groups,
        "groups": groups,
    }
    scores = cross_validate(ModelRepair(model), trial.X, trial.y, cv=GroupKFold(3), params=params)
    # A right model's score is the mean square of 1 + x0.
    assert scores["test_score"].mean() == pytest.approx(2, abs=0.35)


@pytest.mark.usefixtures("routing")
def test_it_is_the_last_step_of_a_pipeline(trial, model):
    pipeline = clone(make_pipeline(FunctionTransformer(), ModelRepair(model)))
    score = pipeline.fit(trial.X, trial.y, treatment=trial.t).score(
        trial.X, trial.y, treatment=trial.t
    )
    assert score == trial.repair(model).score(trial.X, trial.y, treatment=trial.t)


@pytest.mark.filterwarnings("ignore")
def test_a_search_without_routing_stops_and_says_why(trial, model):
    search = GridSearchCV(trial.repair(model), {"random_state": [0, 1]}, cv=2)
    with pytest.raises(UserWarning, match="enable_metadata_routing"):
        search.fit(trial.X, trial.y, treatment=trial.t)
    with pytest.raises(ValueError, match="needs treatment="):
        search.estimator.score(trial.X, trial.y)


@pytest.mark.usefixtures("routing")
@pytest.mark.filterwarnings("ignore")
def test_a_search_stops_if_one_fold_leaves_too_few_events(trial, model):
    rare = 1 * (np.arange(600) < 60)
    search = GridSearchCV(ModelRepair(model), {"random_state": [0, 1]}, cv=3)
    with pytest.raises(FitFailedWarning, match="events"):
        search.fit(trial.X, rare, treatment=trial.t)


def test_the_score_ranks_repairs_of_different_models_by_their_error(trial, draw):
    fresh = draw(5000, seed=1)
    repairs = [trial.repair(model, Ridge(1e9)) for model in (trial.effect, trial.biased)]
    good, bad = (repair.score(fresh.X, fresh.y, treatment=fresh.t) for repair in repairs)
    errors = [trial.error(repair.predict) for repair in repairs]
    assert good - bad == pytest.approx(errors[1] - errors[0], abs=0.3)


@pytest.mark.parametrize("correction", [None, Ridge()])
def test_a_fit_survives_pickling(trial, correction):
    repair = trial.repair(LinearRegression().fit(trial.X, trial.X[:, 0]), correction)
    restored = pickle.loads(pickle.dumps(repair))
    assert np.array_equal(restored.predict(trial.people), repair.predict(trial.people))
    assert str(restored.assess()) == str(repair.assess())


def test_importing_the_package_loads_no_trees():
    code = "import sys, repairkit; sys.exit('sklearn.tree' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
