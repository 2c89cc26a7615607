import numpy as np
import pytest
from sklearn.exceptions import NotFittedError

from repairkit import Bounds, Evidence, RepairPipeline, Scenario, assess_repair
from repairkit.assessors import Assessor, PlugIn, PooledQ, Projected, RateSelected, Stein
from repairkit.learners import ClippedMean, DiagnosticAbstention, FunctionLearner, ProjectedFallback
from repairkit.policies import FixedDirect

STATE = {"h": 0.3, "m": 100, "n": 100, "k": 16}
BATCH = FixedDirect().fit(Scenario(**STATE)).sample(5, random_state=0)
ONE = BATCH[0]
UNDECLARED = ONE.replace(bounds=Bounds())
SUMMARY = {
    "observational_coef": 1,
    "observational_se": 0.1,
    "experimental_coef": 2,
    "experimental_se": 0.5,
}
ROWS = ([1, -1, 1], [0.2, 0.1, 0.9])


class Broken(Assessor):
    def estimate(self, evidence, learner):
        return learner.coef_ * np.nan


def scenario(**changes):
    return lambda: Scenario(**STATE | changes)


def assessing(evidence, learner=None, assessor=None, level=0.95):
    return lambda: RepairPipeline(learner, assessor).fit(evidence).assess(level)


CASES = [
    (scenario(h=np.nan), "h must be a finite number; got nan"),
    (scenario(h="0.3"), "h must be a finite number; got '0.3'"),
    (scenario(tau=0), "tau must be a finite number > 0; got 0"),
    (scenario(zeta=-1), "zeta .* >= 0; got -1"),
    (scenario(k=2.5), "k must be a whole number from 0 .* got 2.5"),
    (scenario(n=-1), "n must be a whole number .* got -1"),
    (scenario(m=np.nan), "m must be a whole number .* got nan"),
    (scenario(m=2**81), r"m must be .* to 2\*\*80"),
    (scenario(k=True), "k must be a whole number"),
    (scenario(m=1), "m must be at least 2 .* variance; got 1"),
    (scenario(n=0, k=1), "variance needs n >= 1 or k >= 2 .* n=0 and k=1"),
    (scenario(bounds={}), "bounds must be an instance of Bounds; got dict"),
    (lambda: Bounds(tau_min=3, tau_max=2), "tau_min must be at most tau_max=2; got 3"),
    (lambda: Bounds(tau_max=2, h_max=2, variance_bound=5), "variance_bound .* at least 6.* got 5"),
    (lambda: Bounds(contamination=-1), "contamination .* >= 0; got -1"),
    (lambda: Bounds.paper(0.6), "contamination .* <= 0.5; got 0.6"),
    (lambda: Evidence.from_arrays(([1, 1], [1, np.nan]), [1]), "observational y .* nan in 1 of 2"),
    (lambda: Evidence.from_arrays(([1, 1], [1]), [1]), r"one length; got shapes \(2,\) and \(1,\)"),
    (lambda: Evidence.from_arrays(ROWS, ["1,5"]), "cheap must hold numbers; got '1,5'"),
    (lambda: Evidence.from_arrays(ROWS, None, ([1], [2])), "n >= 1 or k >= 2"),
    (lambda: Evidence.from_arrays(([0, 0], [1, 2]), [1]), "dose other than 0"),
    (lambda: Evidence.from_summary(**SUMMARY | {"experimental_se": 0}), "experimental_se .* > 0"),
    (lambda: Evidence.from_summary(**SUMMARY, reference=np.inf), "reference .* finite; got inf"),
    (lambda: ONE.replace(squared_bias=1), "cannot set squared_bias"),
    (lambda: BATCH.replace(reference=[1, 2]), "one length"),
    (assessing(ONE, DiagnosticAbstention(0)), "eta must be a finite number > 0; got 0"),
    (assessing(ONE, DiagnosticAbstention()), "eta must be a finite number > 0; got None"),
    (assessing(ONE, DiagnosticAbstention(1, slack="quick")), "'fast', 'fixed'; got 'quick'"),
    (assessing(ONE, DiagnosticAbstention(1, slack=1)), "slack .* < 1; got 1"),
    (assessing(ONE, ProjectedFallback(-1)), "eta .* > 0; got -1"),
    (assessing(ONE, ProjectedFallback(0.5)), "needs eta >= 1; got eta=0.5 at k=16"),
    (assessing(ONE, ClippedMean), "learner must be an instance of Learner; got the class"),
    (assessing(ONE, level=95), "level .* < 1; got 95"),
    (assessing(ONE, assessor=PlugIn("profit")), "target must be one of .* got 'profit'"),
    (assessing(ONE, assessor=Projected(PooledQ("potential"))), "share a target"),
    (assessing(UNDECLARED, DiagnosticAbstention(1)), "contamination=None"),
    (assessing(UNDECLARED, assessor=PooledQ()), "contamination=None"),
    (assessing(UNDECLARED, FunctionLearner(lambda e: e.squared_bias)), "contamination=None"),
    (
        assessing(Evidence.from_summary(**SUMMARY, bounds=Bounds.paper()), assessor=PooledQ()),
        "no noise variances",
    ),
    (assessing(ONE.replace(reference=1), DiagnosticAbstention(1)), "Abstention .* own reference"),
    (assessing(ONE.replace(reference=1), assessor=PooledQ()), "PooledQ .* own reference"),
    (assessing(ONE, DiagnosticAbstention(1), Stein()), "Stein .* got DiagnosticAbstention"),
    (assessing(ONE.replace(adaptive=True), assessor=Stein()), "adaptive=True"),
    (assessing(ONE.replace(m=1e9, n=1e9, adaptive=True), assessor=RateSelected()), "RateSelected"),
    (assessing(BATCH, FunctionLearner(lambda e: 1.0)), r"(?s)FunctionLearner.*\(5,\); got shape"),
    (assessing(ONE, FunctionLearner(lambda e: None)), "(?s)FunctionLearner.*numbers; got None"),
    (assessing(ONE, FunctionLearner(lambda e: np.nan)), "(?s)FunctionLearner.*repair.*NaN"),
    (assessing(BATCH, assessor=Broken()), r"Broken\(\).estimate .* NaN in 5 of 5"),
    (assessing([1, 2]), "evidence must be an instance of Evidence; got list"),
    (lambda: assess_repair(ONE, np.nan), "coef must be finite; got nan"),
    (lambda: assess_repair(ONE, [1, 2]), "coef must be one number"),
    (lambda: RepairPipeline().fit(Scenario(**STATE), -1), "random_state .* got -1"),
]


@pytest.mark.parametrize(("call", "message"), CASES)
def test_the_error_names_the_cause(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


@pytest.mark.parametrize(
    "call",
    [
        lambda: RepairPipeline().assess(),
        lambda: RepairPipeline().predict([1]),
        lambda: ClippedMean().predict([1]),
        lambda: PlugIn().assess(ClippedMean().fit(ONE)),
        lambda: PlugIn().fit(ONE).assess(ClippedMean()),
        lambda: FixedDirect().sample(3),
    ],
)
def test_a_call_out_of_order_names_the_missing_step(call):
    with pytest.raises(NotFittedError, match=r"call fit\("):
        call()
