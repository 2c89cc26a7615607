"""The plain data behind `Results`. It holds no code, so it can be saved."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from repairkit.evaluation.execution.outcome import Outcome
from repairkit.evaluation.execution.spending import (
    spending_names,
    spends_whole_budget,
    with_spending,
)
from repairkit.evaluation.grid.keys import GridKeys, is_pipeline_key
from repairkit.evaluation.grid.labels import Label, Labels
from repairkit.evaluation.grid.workload import Job, Workload, number_alike
from repairkit.learners.allowance import allowance_holders
from repairkit.model.targets import STRENGTH_TARGETS, target_name
from repairkit.pipeline import RepairPipeline
from repairkit.risk import Figure
from repairkit.validation import Array


def saved_name(scenario: type) -> str:
    """Return the name of one of our classes, and that of a user's with its module."""
    is_ours = scenario.__module__.startswith("repairkit.")
    return scenario.__name__ if is_ours else f"{scenario.__module__}.{scenario.__name__}"


class Layout(NamedTuple):
    """What a scenario's class says about the columns: its fields, and each figure's role."""

    scenario: str
    state_fields: Sequence[str]
    budget_fields: Sequence[str]
    roles: dict[str, str]
    greater_is_better: Sequence[str]

    @classmethod
    def of(cls, keys: GridKeys, figures: Sequence[Figure]) -> "Layout":
        """Describe the class of a grid's scenarios, with the figures of one run."""
        budget = keys.scenario.budget_fields
        state = [name for name in keys.fields if name not in budget]
        roles: dict[str, str] = {figure.name: figure.role for figure in figures}
        greater = [figure.name for figure in figures if figure.greater_is_better]
        return cls(saved_name(keys.scenario), state, budget, roles, greater)

    def named(self, role: str) -> str:
        """Return the first figure with a role."""
        return list(self.roles)[list(self.roles.values()).index(role)]

    @property
    def paired(self) -> list[str]:
        """The figures that have replicates."""
        return [name for name, role in self.roles.items() if role != "log_tail"]


class Record(NamedTuple):
    """One row.

    ``values`` has the grid keys that apply to it. Rows with equal ``learner`` have the same
    learner under the same policy, and ``power`` is None unless the target has one.
    """

    name: str
    values: dict[str, Label]
    scenario: int
    in_bounds: bool
    eta: float | None
    target: str
    power: float | None
    learner: int
    outcome: Outcome

    @property
    def target_follows_learner(self) -> bool:
        """Whether another learner or policy makes the target another quantity."""
        return self.target not in ("potential", "population", *STRENGTH_TARGETS)

    @property
    def params(self) -> dict[str, Label]:
        """The values that configure the pipeline."""
        return {key: value for key, value in self.values.items() if is_pipeline_key(key)}


class Records(NamedTuple):
    """The grid's keys, the layout, the fields of each scenario, and the rows."""

    keys: list[str]
    layout: Layout
    scenarios: list[dict[str, Any]]
    rows: list[Record]

    def figures(self) -> dict[str, Array]:
        """Return each figure and standard error in every row, with NaN where there is none."""
        names = [name + end for name in self.layout.roles for end in ("", "_se")]
        blank = np.full(len(names), np.nan)
        found = [blank if row.outcome.figures is None else row.outcome.figures for row in self.rows]
        return dict(zip(names, np.array(found).T, strict=True))


def record_workload(workload: Workload, outcomes: Mapping[Job, Outcome], layout: Layout) -> Records:
    """Describe each row of a workload in plain values."""
    first = workload.situations[0].scenario
    sources = [(each.learner_for(first), each.part("policy")) for each in workload.pipelines]
    labels = Labels()
    learners, traits = number_alike(sources), [_traits(each, labels) for each in workload.pipelines]
    shows_spending = not all(map(spends_whole_budget, workload.pipelines))
    if shows_spending:
        names = spending_names(first)
        layout = layout._replace(roles=layout.roles | dict.fromkeys(names, "mean"))
    rows = []
    for name, values, job in workload.rows:
        own_eta, target, power = traits[job.pipeline]
        scenario, _, in_bounds = workload.situations[job.situation]
        outcome = with_spending(outcomes[job], scenario) if shows_spending else outcomes[job]
        eta = _positive(values.get("eta", own_eta))
        rules = target, power, learners[job.pipeline]
        rows.append(Record(name, values, job.situation, in_bounds, eta, *rules, outcome))
    fields = *layout.state_fields, *layout.budget_fields
    return Records(
        workload.keys, layout, [each.values(fields) for each in workload.situations], rows
    )


def _traits(pipeline: RepairPipeline, labels: Labels) -> tuple[float | None, str, float | None]:
    """Return a pipeline's own allowance if it has just one, its target, and the target's power."""
    etas = {_positive(holder.eta) for holder in allowance_holders(pipeline.part("learner"))}
    assessor = pipeline.part("assessor")
    power = _positive(assessor.power) if assessor.target in STRENGTH_TARGETS else None
    target = labels.of("target", assessor.target, target_name(assessor.target))
    return etas.pop() if len(etas) == 1 else None, str(target), power


def _positive(value: object) -> float | None:
    """Return a parameter if it is a positive number. Any other value fails its cell."""
    if isinstance(value, int | float | np.integer | np.floating) and 0 < value < np.inf:
        return float(value)
    return None
