"""Each part of each contract, broken on its own."""

import random
import threading

import numpy as np
import pytest

from repairkit import Bounds, Scenario
from repairkit.assessors import Assessor
from repairkit.checks import ContractError, check_assessor, check_learner, check_policy
from repairkit.learners import Learner
from repairkit.policies import FixedDirect, Policy
from repairkit.risk import DrawByDrawWarning


class Halved(Learner):
    continuous = True

    def __init__(self, share=0.5):
        self.share = share

    def repair(self, evidence):
        return self.share * evidence.experimental_coef


class Squared(Assessor):
    def estimate(self, evidence, learner):
        return (learner.coef_ - evidence.reference) ** 2


class Plain(Policy):
    def draw(self, size, rng):
        return FixedDirect().fit(self.scenario_).draw(size, rng)


class ForgetfulLearner(Halved):
    def __getstate__(self):
        return {"share": 0.1}


class ForgetfulPolicy(Plain):
    def __getstate__(self):
        return {"scenario_": self.scenario_.replace(h=0.1)} if vars(self) else {}


def broken(base, **members):
    return type("Broken", (base,), members)


def stores(**values):
    return lambda self, *arguments: vars(self).update(values)


def repairs(function, **members):
    members["repair"] = lambda self, e: function(e.experimental_coef)
    return broken(Halved, continuous=True, **members)


def first_seen(component, value):
    return vars(component).setdefault("first_", value)


def doubled_in_place(values):
    values *= 2
    return values


def locked(self, *budget):
    self.lock_ = threading.Lock()


def test_the_sound_classes_pass():
    assert check_learner(Halved) is check_assessor(Squared) is check_policy(Plain) is None


@pytest.mark.parametrize(
    "shape",
    [lambda x: np.tanh(1e4 * x), lambda x: np.sqrt(np.abs(x)), lambda x: np.clip(x, 0.1, 0.2)],
    ids=["steep", "cusp", "kinks"],
)
def test_a_rough_but_continuous_rule_passes(shape):
    assert check_learner(repairs(shape)) is None


@pytest.mark.parametrize(
    ("learner", "message"),
    [
        (broken(Learner), "built without arguments.*repair"),
        (broken(Halved, __init__=lambda self, share: None), "pass an instance"),
        (broken(Halved, __init__=lambda self, **params: None), r"\*\*kwargs"),
        (broken(Halved, __init__=lambda self, share=1: None), "does not store share"),
        (
            broken(Halved, __init__=lambda self, share=1: Halved.__init__(self, float(share))),
            "must only store",
        ),
        (
            broken(Halved, __init__=lambda self, share=1: vars(self).update(share=share, s=share)),
            "computes s in __init__",
        ),
        (Halved(threading.Lock()), "to be cloned"),
        (broken(Halved, prepare=locked), "to be pickled"),
        (ForgetfulLearner, "once it is pickled"),
        (broken(Halved, prepare=stores(share=0.9)), "changes its parameter share"),
        (repairs(lambda x: x if x > 0.3 else 0.0), "continuous=True.*jumps by 0.3"),
        (repairs(lambda x: max(x, 0), derivative=lambda self, e: 1), "slope of repair is 0"),
        (repairs(lambda x: [x, x]), r"got shape \(2,\)"),
        (repairs(lambda x: x[:]), "do not index them"),
        (repairs(lambda x: np.where(x > 0, x, np.nan)), "got NaN"),
        (repairs(lambda x: x + np.random.default_rng().random()), "two answers"),
        (repairs(lambda x: x + np.random.random()), "global random state"),  # noqa: NPY002
        (repairs(lambda x: x + 0 * random.random()), "global random state"),
        (repairs(lambda x: int("?")), "refuses every scenario"),
        (repairs(lambda x: x.size / 0), "ZeroDivisionError"),
        (repairs(lambda x: x * (abs(x) > 0.3)), "continuous=True.*jumps by 0.3"),
        (
            repairs(lambda x: 5 * x + 0.002 * (x > 2.5)),
            "jumps by 0.002 at M=2.5",
        ),
        (
            repairs(lambda x: np.asarray_chkfinite(np.where(abs(x) < 4, x, np.inf))),
            "M is far out",
        ),
        (broken(Halved, derivative=lambda self, e: np.ones(e.shape)), "slope of repair is 0.5"),
        (
            repairs(lambda x: np.minimum(x, 4), derivative=lambda self, e: np.ones(e.shape)),
            "slope of repair is 0",
        ),
        (broken(Halved, tunable=lambda *_: {"shar": (0, 1)}), "in tunable"),
        (broken(Halved, tunable=lambda *_: {"share": (1, 0)}), "in tunable"),
        (broken(Halved, fit=lambda self, e: None), "return self"),
        (
            broken(Halved, repair=lambda self, e: e.experimental_coef / first_seen(self, e.k)),
            "after earlier fits",
        ),
    ],
)
@pytest.mark.filterwarnings("ignore::repairkit.risk.DrawByDrawWarning")
def test_a_broken_learner_is_told_what_to_fix(learner, message):
    with pytest.raises(ContractError, match=message):
        check_learner(learner)


def test_an_attribute_that_clone_would_lose():
    learner = Halved()
    learner.continuous = False
    with pytest.raises(ContractError, match="Halved loses continuous when cloned"):
        check_learner(learner)


def estimates(function):
    return broken(Squared, estimate=function)


@pytest.mark.parametrize(
    ("check", "rule"),
    [
        (check_learner, repairs(lambda x: x if x > 0 else 0.0)),
        (check_learner, repairs(doubled_in_place)),
        (check_learner, repairs(lambda x: x - np.mean(x))),
        (check_assessor, estimates(lambda self, e, fitted: max(fitted.coef_, 0))),
    ],
)
def test_a_rule_that_is_not_vectorised_passes_with_a_warning(check, rule):
    with pytest.warns(DrawByDrawWarning):
        assert check(rule, scenarios=[Scenario(h=0.5, m=99, n=99, k=16)]) is None


def shifts_the_learner(self, evidence, learner):
    learner.coef_ = learner.coef_ - evidence.reference
    return learner.coef_


@pytest.mark.parametrize(
    ("assessor", "message"),
    [
        (broken(Squared, target="loss"), "target='loss'"),
        (broken(Squared, __init__=lambda self, size=1: None), "does not store size"),
        (estimates(lambda self, e, fitted: self.evidence_.reference), "its parameters and its"),
        (
            estimates(lambda self, e, fitted: np.where(fitted.coef_ == e.reference, np.nan, 1)),
            "NaN",
        ),
        (estimates(lambda self, e, fitted: fitted.coef_ + random.random()), "global random"),
        (estimates(lambda self, e, fitted: int("?")), "refuses every scenario"),
        (estimates(lambda self, e, fitted: fitted.coef_ / first_seen(self, e.k)), "earlier fits"),
        (estimates(shifts_the_learner), "changes the learner's coef_"),
        (broken(Squared, fit=lambda self, e: None), "return self"),
    ],
)
@pytest.mark.filterwarnings("ignore::repairkit.risk.DrawByDrawWarning")
def test_a_broken_assessor_is_told_what_to_fix(assessor, message):
    with pytest.raises(ContractError, match=message):
        check_assessor(assessor)


def draws(function):
    return broken(Plain, draw=function)


def edits(**changes):
    def draw(self, size, rng):
        evidence = Plain.draw(self, size, rng)
        new = {name: change(evidence) for name, change in changes.items()}
        return evidence.replace(**new, check_input=False)

    return draws(draw)


def maps(function, **members):
    def from_points(self, points):
        return function(FixedDirect().fit(self.scenario_).from_points, points)

    return broken(Plain, **{"from_points": from_points, "n_axes": 4} | members)


def stays_in_the_first_scenario(self, size, rng):
    return FixedDirect().fit(first_seen(self, self.scenario_)).draw(size, rng)


def on_edited_points(**changes):
    return maps(lambda exact, points: (exact(points)[0].replace(**changes), exact(points)[1]))


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (broken(Plain, fit=lambda self, scenario: None), "return self"),
        (draws(lambda self, size, rng: Plain.draw(self, 128, rng)), "for any size"),
        (draws(lambda self, size, rng: rng.random(size)), "instance of Evidence"),
        (draws(lambda self, size, rng: int("?")), "refuses every scenario"),
        (draws(lambda self, size, _: Plain.draw(self, size, np.random.default_rng())), "one seed"),
        (
            draws(lambda self, size, _: Plain.draw(self, size, np.random.default_rng(1))),
            "two seeds",
        ),
        (draws(lambda self, size, _: Plain.draw(self, size, np.random)), "global random state"),
        (draws(stays_in_the_first_scenario), "earlier fit"),
        (ForgetfulPolicy, "once it is pickled"),
        (edits(experimental_variance=lambda e: e.variance_gap), "experimental_variance must be >"),
        (edits(bounds=lambda e: Bounds()), "Pass bounds="),
        (edits(m=lambda e: e.m + 1), "m=201 where the cap is 200"),
        (edits(k=lambda e: e.k + (e.experimental_coef > 0.8)), "k=65 where the cap is 64"),
        (edits(k=lambda e: e.k * e.experimental_variance), "where the cap is 64"),
        (edits(k=lambda e: e.k - abs(e.experimental_coef), budget=lambda e: None), "Pass budget="),
        (broken(Plain, from_points=FixedDirect.from_points), "no n_axes"),
        (maps(lambda exact, points: exact(points)[0]), "fails in from_points"),
        (maps(lambda exact, points: exact(points[:, :5])), "wrong shape"),
        (maps(lambda exact, points: exact(points - points.mean())), "its own column"),
        (maps(lambda exact, points: (exact(points)[0], 0.1)), "weights that average 1.105"),
        (maps(lambda exact, points: exact(points * [[1.1], [1], [1], [1]])), "in draw and"),
        (maps(lambda exact, points: (exact(points)[0], 0.0)), "in draw and"),
        (on_edited_points(adaptive=True), "adaptive in only one"),
        (on_edited_points(k=60.0), "gives k ≤"),
        (maps(lambda exact, points: exact(points), landmarks=lambda _: np.ones(4)), "landmarks"),
    ],
)
def test_a_broken_policy_is_told_what_to_fix(policy, message):
    with pytest.raises(ContractError, match=message):
        check_policy(policy)


def test_the_wrong_kind_of_argument_is_refused():
    with pytest.raises(TypeError, match="learner must be an instance of Learner; got the class"):
        check_learner(Squared)
    with pytest.raises(TypeError, match="scenarios must be a list"):
        check_policy(Plain, scenarios=[])
