"""Train a rule on some states, add those at which it does worst, and repeat.

The constants were set by trial on the fixed budgets of benchmarks/minimax.py.
"""

import math
from functools import lru_cache

import numpy as np

from repairkit.minimax.coarse_risk import ASSESSMENT, LEARNING
from repairkit.minimax.corrected_rule import never_moving
from repairkit.minimax.equivalent_design import Design
from repairkit.minimax.infeasible import infeasible
from repairkit.minimax.state_samples import nearby_states, spread_states, states_of
from repairkit.minimax.state_space import StateSpace
from repairkit.minimax.trained_rule import MinimaxAssessor, TrainedLearner, TrainedRule
from repairkit.minimax.training import Trainer
from repairkit.minimax.training_set import TrainingSet
from repairkit.minimax.worst_risk import WorstCase, measure_worst
from repairkit.pipeline import RepairPipeline
from repairkit.threads import one_thread
from repairkit.validation import Array

#: The softness of the maxima, and the number of steps, on each of the first training sets.
_STAGES = (0.15, 6), (0.06, 8), (0.03, 10), (0.02, 8)
#: Each new set has the heaviest states of the last, their neighbours, and states from anywhere.
_HEAVIEST, _NEARBY, _SPREAD = 200, 250, 550
#: Full searches of the class at most, the steps after each, and the states added around its peaks.
_CHECKS, _STEPS_AFTER_CHECK, _AROUND_PEAKS = 4, 4, 60
#: A feasible rule is final unless another round might lower its assessment MSE by this share.
_WORTH_A_ROUND = 0.06
#: A rule leaves unused as much of η as costs this share of its assessment MSE, within these limits.
#: The lower exceeds the tolerance of a user's own `worst_case`, which must also find it feasible.
_COST_OF_MARGIN, _MARGINS = 0.02, (0.0015, 0.006)
#: The tolerance of the checks, well within that margin.
_RTOL = 3e-4
#: A rule that misses η by this share is not trained further.
_HOPELESS = 0.1


@lru_cache(maxsize=256)
@one_thread()
def train_rule(design: Design, eta: float, seed: int) -> tuple[TrainedRule, WorstCase]:
    """Return the best feasible rule found, with its worst case."""
    space, rng = design.space, np.random.default_rng(seed)
    trainer = Trainer(rng)
    if eta > space.h_max**2:
        rule = TrainedRule(never_moving(trainer.network), design, eta)
        if (worst := _worst_case(rule, rng)).learning_mse <= eta * (1 - _MARGINS[0]):
            return rule, worst

    states = spread_states(space, _HEAVIEST + _NEARBY + _SPREAD, rng)
    for stage, (softness, steps) in enumerate(_STAGES):
        if stage:
            states = _renewed(space, states, trainer.weights.sum(axis=0), rng)
        data = TrainingSet(design, eta, states, rng)
        risks = trainer.train(data, softness, steps, 1 - 2 * _margin(trainer))

    feasible, least = [], math.inf
    for attempt in range(1, _CHECKS + 1):
        rule = TrainedRule(trainer.network, design, eta)
        worst = _worst_case(rule, rng)
        margin, least = _margin(trainer), min(least, worst.allowance)
        unused = 1 - margin - worst.learning_mse / eta
        missed = worst.assessment_mse / (eta**2 * risks[ASSESSMENT].max()) - 1
        if unused >= 0:
            feasible.append((rule, worst))
        is_good = unused >= 0 and max(missed, 0) + trainer.multiplier * unused < _WORTH_A_ROUND
        if is_good or unused < -_HOPELESS or attempt == _CHECKS:
            break
        peaks = states_of(worst.learning_state, worst.assessment_state)
        around = nearby_states(space, peaks, np.ones(2), _AROUND_PEAKS, rng)
        data = data.joined_by(TrainingSet(design, eta, np.vstack([peaks, around]), rng))
        # The training set's risks differ a little from the true ones, so rescale the limit to them.
        # The margin grows after each failure.
        here = data.risks(trainer.network)[LEARNING].max()
        spare = margin * (1 + 2 ** (attempt - len(feasible)) / 5)
        limit = here * eta / worst.learning_mse * (1 - spare)
        risks = trainer.train(data, softness, _STEPS_AFTER_CHECK, limit)
    if not feasible:
        raise infeasible("No rule that was trained is feasible", eta, space, least)
    return min(feasible, key=lambda pair: pair[1].assessment_mse)


def _margin(trainer: Trainer) -> float:
    return min(max(_COST_OF_MARGIN / trainer.multiplier, _MARGINS[0]), _MARGINS[1])


def _renewed(space: StateSpace, states: Array, weights: Array, rng: np.random.Generator) -> Array:
    heaviest = states[np.argsort(-weights, kind="stable")[:_HEAVIEST]]
    nearby = nearby_states(space, states, weights, _NEARBY, rng)
    return np.vstack([heaviest, nearby, spread_states(space, _SPREAD, rng)])


def _worst_case(rule: TrainedRule, rng: np.random.Generator) -> WorstCase:
    space = rule.design.space
    trial = space.trial(RepairPipeline(TrainedLearner(rule), MinimaxAssessor(), rule.design.policy))
    return measure_worst(trial, space, int(rng.integers(2**32)), _RTOL)
