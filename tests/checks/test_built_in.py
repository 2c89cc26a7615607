import inspect

import pytest

from repairkit import Bounds, Scenario, assessors, learners, minimax, policies
from repairkit.checks import check_assessor, check_learner, check_policy

# The engine takes it on trust that our own rules are vectorised.
pytestmark = pytest.mark.filterwarnings("error::repairkit.risk.DrawByDrawWarning")
CHECKS = {
    learners.Learner: check_learner,
    assessors.Assessor: check_assessor,
    policies.Policy: check_policy,
}
EXPORTED = [
    getattr(package, name)
    for package in (learners, assessors, policies, minimax)
    for name in package.__all__
]
CLASSES = [
    kind
    for kind in EXPORTED
    if isinstance(kind, type) and issubclass(kind, tuple(CHECKS)) and not inspect.isabstract(kind)
    # It takes long to train, so tests/minimax checks one that is trained already.
    if kind is not minimax.MinimaxLearner
]
NEEDED_ARGUMENTS = {
    "FunctionLearner": [lambda evidence: evidence.experimental_coef],
    "AdaptiveCapped": [policies.StopWhenSignClear()],
    "Reservoir": [policies.StopWhenSignClear()],
}


def check(component, **options):
    kind = component if isinstance(component, type) else type(component)
    (function,) = (function for base, function in CHECKS.items() if issubclass(kind, base))
    return function(component, **options)


def test_the_search_finds_every_kind():
    names = {kind.__name__ for kind in CLASSES}
    assert names > {"ClippedMean", "Calibrated", "Stein", "FixedDirect", *NEEDED_ARGUMENTS}


@pytest.mark.parametrize("kind", CLASSES)
def test_every_built_in_class_keeps_the_contract(kind):
    arguments = NEEDED_ARGUMENTS.get(kind.__name__)
    # Each budget costs a calibration, which is quicker in a narrow class.
    narrow = Bounds(c_max=0, h_max=1, tau_min=2, tau_max=2, contamination=0)
    one_budget = [Scenario(h=0.5, m=128, n=128, k=16, bounds=narrow)]
    scenarios = one_budget if kind is minimax.Calibrated else None
    assert check(kind(*arguments) if arguments else kind, scenarios=scenarios) is None


@pytest.mark.parametrize(
    "component",
    [
        learners.DiagnosticAbstention(0.1, slack="fixed", gate=False),
        learners.ProjectedFallback(0.25, learners.ClippedMean()),
        learners.SoftAbstention(0.01),
        assessors.Stein("population", clip=True),
        assessors.Projected(assessors.PlugIn(), level=0.9),
        assessors.Posterior("potential"),
        policies.Reservoir(policies.StopWhenPrecise(0.6), exact=False),
    ],
    ids=repr,
)
def test_other_settings_keep_it_and_are_left_unchanged(component):
    before = dict(vars(component))
    check(component)
    assert vars(component) == before
