import pickle

import numpy as np
import pytest

from repairkit import Evidence
from repairkit.policies import AdaptiveCapped, Query, StopWhenSignClear

FIELDS = """observational_coef observational_se observational_dof experimental_coef experimental_se
variance_gap variance_gap_se k dof"""


def assert_same(one, other, rel=1e-9):
    for name in FIELDS.split():
        assert getattr(one, name) == pytest.approx(getattr(other, name), rel=rel), name


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("coef", [0.2, 1e6])
def test_evidence_is_that_of_the_recorded_rows(restless, seed, coef):
    rng = np.random.default_rng(seed)
    live = AdaptiveCapped(restless).start(m=9, n=6, k=20, random_state=seed)
    log_x, log_y, cheap, x, y = [], [], [], [], []
    while query := live.ask():
        doses = rng.normal(0, 3, query.observational)
        answers = {
            "observational": (doses, coef * doses + rng.standard_t(2, len(doses))),
            "cheap": rng.standard_t(2, query.cheap),
            "diagnostic": rng.normal(coef * query.dose, size=query.diagnostic),
        }
        live.record(**answers)
        log_x.extend(doses)
        log_y.extend(answers["observational"][1])
        cheap.extend(answers["cheap"])
        x.extend([query.dose] * query.diagnostic)
        y.extend(answers["diagnostic"])
    evidence = live.evidence()
    assert (evidence.shape, evidence.adaptive, evidence.budget) == ((), True, (9, 6, 20))
    assert not evidence.is_simulated
    assert_same(evidence, Evidence.from_arrays((log_x, log_y), cheap, (x, y)), rel=1e-6)


@pytest.fixture
def live():
    started = AdaptiveCapped(StopWhenSignClear(block=3)).start(m=3, n=2, k=6, reference=0.5)
    started.ask()
    return started


ANSWERS = {"observational": ([1, -1, 1], [0.3, 1, 2]), "cheap": [1, -2], "diagnostic": [1, 4, 2]}
EXPECTED = Evidence.from_arrays(ANSWERS["observational"], [1, -2], ([1, 1, 1], [1, 4, 2]))


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"diagnostic": [1, np.nan, 2]}, "diagnostic must be finite; got nan in 1 of 3"),
        ({"diagnostic": [1, 2, 3, 4]}, "at most the 3 answers that are open; got 4"),
        ({"diagnostic": [1e200]}, "diagnostic must be at most 1e.60"),
        ({"cheap": ["1,5"]}, "cheap must hold numbers"),
        ({"cheap": [[1, 2]]}, "cheap must be a number or a 1-D array"),
        ({"observational": [1, 2, 3]}, "observational must be a pair"),
        ({"observational": ([1], [1, 2])}, "of one length; got shapes .1,. and .2,"),
    ],
)
def test_a_bad_answer_loses_nothing(live, bad, message):
    with pytest.raises((ValueError, TypeError), match=message):
        live.record(**ANSWERS | bad)
    assert live.ask().counts == (3, 2, 3)
    live.record(**ANSWERS)
    assert_same(live.evidence(), EXPECTED)


def test_answers_may_arrive_in_parts_across_a_restart(live):
    live.record(diagnostic=1, cheap=ANSWERS["cheap"])
    live = pickle.loads(pickle.dumps(live))
    assert (live.ask().counts, live.history.step) == ((3, 0, 2), 0)
    live.record(observational=ANSWERS["observational"], diagnostic=[4, 2])
    assert (live.ask().counts, live.history.step) == ((0, 0, 3), 1)
    assert_same(live.evidence(), EXPECTED)
    assert live.evidence().reference == 0.5
    assert repr(live) == "LiveExperiment(observational 3/3, cheap 2/2, diagnostic 3/6)"


def test_asking_twice_does_not_randomise_again():
    policy = AdaptiveCapped(lambda history: Query(diagnostic=1, dose=history.rng.random()))
    live = policy.start(m=2, n=0, k=5, random_state=0)
    dose = live.ask().dose
    assert live.ask().dose == dose
    live.record(diagnostic=0.1)
    assert live.ask().dose != dose


def test_a_rule_that_fails_can_be_replaced_without_loss(live):
    live.record(**ANSWERS)
    live.rule = lambda _: Query(diagnostic=1, dose=2)
    with pytest.raises(ValueError, match="dose is from -1 to 1"):
        live.ask()
    live.rule = lambda _: Query()
    assert live.ask() is None
    assert_same(live.evidence(), EXPECTED)


def test_calls_out_of_order_name_the_missing_step(live):
    with pytest.raises(ValueError, match="Too few answers are recorded: 0 observational"):
        live.evidence()
    live.record(**ANSWERS)
    with pytest.raises(ValueError, match=r"call ask\(\) before record"):
        live.record(diagnostic=1)
    live.ask()
    live.record(diagnostic=[0, 1, 2])
    assert live.ask() is None
    with pytest.raises(ValueError, match=r"has stopped .* call evidence\(\)"):
        live.record(diagnostic=1)


def test_equal_answers_do_not_make_the_sign_clear():
    live = AdaptiveCapped(StopWhenSignClear(block=20)).start(m=3, n=0, k=99, reference=0)
    live.ask()
    live.record(observational=ANSWERS["observational"], diagnostic=np.ones(20))
    assert live.ask().diagnostic == 20
    with pytest.raises(ValueError, match="show no noise yet"):
        live.evidence()
