"""The draws that a policy spends in each channel, measured as further figures."""

from functools import partial

import numpy as np

from repairkit.evaluation.execution.outcome import Outcome
from repairkit.model.base_scenario import BaseScenario
from repairkit.pipeline import RepairPipeline
from repairkit.policies import FixedDirect
from repairkit.risk import Draws, Metric, Risk
from repairkit.risk.result import standard_error
from repairkit.validation import Array

_TOTAL_WEIGHT = "weight of the points"


def spending_names(scenario: type[BaseScenario] | BaseScenario) -> list[str]:
    """Return the column of each channel."""
    return [f"spent_{name}" for name in scenario.channels]


def spends_whole_budget(pipeline: RepairPipeline) -> bool:
    """Return whether the draws spent are known without measuring them."""
    return pipeline.policy is None or type(pipeline.policy) is FixedDirect


def spending_metrics(pipeline: RepairPipeline, scenario: BaseScenario) -> dict[str, Metric]:
    """Return a metric for the draws spent in each channel, and one that is always 1."""
    if spends_whole_budget(pipeline) or not scenario.channels:
        return {}
    counts = dict(zip(spending_names(scenario), scenario.channels.values(), strict=True))
    counts[_TOTAL_WEIGHT] = lambda draws: 1.0
    return {name: partial(_in_each_draw, count) for name, count in counts.items()}


def _in_each_draw(count: Metric, draws: Draws) -> Array:
    return np.full(draws.evidence.shape, count(draws), float)


def measured_spending(risk: Risk, scenario: BaseScenario) -> Array | None:
    """Return the replicates of each channel, if `spending_metrics` were measured."""
    if _TOTAL_WEIGHT not in risk.replicates:
        return None
    # Dividing by the weight of the points leaves no error in a count that never varies.
    weights = risk.replicates[_TOTAL_WEIGHT]
    return np.array([risk.replicates[name] / weights for name in spending_names(scenario)])


def with_spending(outcome: Outcome, scenario: BaseScenario) -> Outcome:
    """Append the draws spent to the figures. Where they were not measured, they are the budget."""
    if outcome.figures is None or outcome.replicates is None or not scenario.channels:
        return outcome
    spent = outcome.spent
    if spent is None:
        budget = [float(getattr(scenario, name)) for name in scenario.channels]
        spent = np.outer(budget, np.ones(outcome.replicates.shape[1]))
    figures = np.append(outcome.figures, np.transpose([spent.mean(axis=1), standard_error(spent)]))
    return outcome._replace(figures=figures, replicates=np.vstack([outcome.replicates, spent]))
