import pickle
from dataclasses import replace

import numpy as np
import pytest

from repairkit import Bounds, Evaluator, Evidence, Scenario
from repairkit.checks import check_learner
from repairkit.minimax import MinimaxLearner, best_pipeline, minimax_pipeline, worst_case
from repairkit.minimax.corrected_rule import N_INPUTS, N_OUTPUTS
from repairkit.minimax.equivalent_design import Design
from repairkit.minimax.network import Network
from repairkit.minimax.prior_search import PriorPair
from repairkit.minimax.training_set import TrainingSet

ETA, BUDGET = 0.5, {"m": 128, "n": 128, "k": 16}


@pytest.fixture(scope="module")
def pipeline():
    return minimax_pipeline(ETA, **BUDGET)


def test_is_feasible_and_near_the_bound_on_other_points(pipeline):
    solution = pipeline.learner.solution
    worst = worst_case(pickle.loads(pickle.dumps(pipeline)), **BUDGET, random_state=1)
    assert worst.is_feasible(ETA)
    assert 1 < worst.assessment_mse / solution.lower_bound.assessment_mse < 1.25
    assert solution.loose_side is None

    # Plain draws, scored from the definitions, agree where each risk is largest.
    for state, risk in [(worst.learning_state, "learning"), (worst.assessment_state, "assessment")]:
        evidence = state.draw(100_000, np.random.default_rng(0))
        loss = (pipeline.fit(evidence).coef_ - state.theta) ** 2
        if risk == "assessment":
            gain = (evidence.reference - state.theta) ** 2 - loss
            loss = (pipeline.assess().estimate - gain) ** 2
        assert loss.mean() == pytest.approx(getattr(worst, f"{risk}_mse"), rel=0.03)

    grid = {"c": [-1, 1], "h": [-0.7, 1], "tau": [2.5]} | {k: [v] for k, v in BUDGET.items()}
    frame = Evaluator({"best": pipeline}, grid, rtol=0.005, random_state=0).run().frame
    assert frame.learning_mse.max() < 1.01 * ETA
    assert frame.assessment_mse.max() < 1.02 * worst.assessment_mse
    check_learner(pipeline.learner, scenarios=[Scenario(h=0.5, **BUDGET)])


def test_other_data_get_a_rule_of_their_own(pipeline, monkeypatch):
    asked, solution = [], pipeline.learner.solution
    trained = solution.rule, solution.worst_case
    monkeypatch.setattr(best_pipeline, "train_rule", lambda *task: asked.append(task) or trained)
    pipeline.fit(Scenario(h=0.5, **BUDGET), 0)
    assert not asked
    MinimaxLearner(0.4, solution).prepare(128, 128, 16, Bounds.paper())
    MinimaxLearner(ETA, solution).prepare(128, 128, 17, Bounds.paper())
    assert [(design.k, eta) for design, eta, _ in asked] == [(16, 0.4), (17, ETA)]
    with pytest.raises(ValueError, match="default reference"):
        pipeline.fit(pipeline.evidence_.replace(reference=0.3))


@pytest.mark.parametrize("side", ["bound", "rule"])
def test_says_which_side_is_loose(pipeline, monkeypatch, recwarn, side):
    solution, worst = pipeline.learner.solution, pipeline.learner.solution.worst_case
    if side == "rule":
        worst = replace(worst, assessment_mse=2 * worst.assessment_mse)
    # The first bound is half of what the longer search finds.
    tight = solution.lower_bound
    bounds = iter([replace(tight, assessment_mse=tight.assessment_mse / 2), tight])
    monkeypatch.setattr(best_pipeline, "bound_from", lambda *_: next(bounds))
    one_state = PriorPair(np.array([[0, 1, 2.5, 0]]), np.ones(1), np.ones(1))
    monkeypatch.setattr(best_pipeline, "search_priors", lambda *_: one_state)
    monkeypatch.setattr(best_pipeline, "_FURTHER_ROUNDS", 1)
    monkeypatch.setattr(best_pipeline, "train_rule", lambda *_: (solution.rule, worst))
    found = minimax_pipeline(ETA, **BUDGET).learner.solution
    assert found.lower_bound is tight
    assert found.loose_side == side
    assert any("rule is likely the loose side" in str(at.message) for at in recwarn) == (
        side == "rule"
    )


def test_the_gradients_are_those_of_the_risks():
    rng = np.random.default_rng(0)
    states = np.array([[1, 1, 2.5, 0], [-0.3, 0.4, 1.5, 0.2]])
    data = TrainingSet(Design(40, 60, 12, Bounds.paper(0.2)), 0.3, states, rng)
    network = Network.silent(N_INPUTS, 5, N_OUTPUTS, rng)
    network = network.moved(rng.normal(0, 0.2, network.weights.size))
    step = rng.normal(0, 1e-3, network.weights.size)
    change = (data.risks(network.moved(step)) - data.risks(network.moved(-step))) / 2
    np.testing.assert_allclose(data.gradients(network) @ step, change, rtol=0.01)


def test_a_summary_without_variances_is_refused_before_any_training(monkeypatch):
    monkeypatch.setattr(best_pipeline, "train_rule", lambda *task: pytest.fail("It trained."))
    log = {"observational_coef": 0.1, "observational_se": 0.04}
    experiment = {"experimental_coef": 0.7, "experimental_se": 0.3}
    evidence = Evidence.from_summary(**log, **experiment, bounds=Bounds.paper())
    with pytest.raises(ValueError, match="holds no noise variances"):
        MinimaxLearner(ETA).fit(evidence)
