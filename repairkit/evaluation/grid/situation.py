"""A cell's scenario, and the prior over its state if it has one."""

from collections.abc import Iterable
from itertools import product
from typing import Any, NamedTuple, Self

from repairkit.evaluation.grid.cells import Cell
from repairkit.evaluation.grid.keys import GridKeys
from repairkit.evaluation.grid.priors import EDGE, Prior, is_distribution, quantiles
from repairkit.model.base_scenario import BaseScenario


class Situation(NamedTuple):
    """A scenario, and the priors of some of its fields. It stands at their medians."""

    scenario: BaseScenario
    prior: Prior
    in_bounds: bool

    @classmethod
    def of(cls, cell: Cell, keys: GridKeys) -> Self:
        """Build it from a cell."""
        given = {name: cell[name] for name in keys.fields if name in cell}
        prior = {name: given[name] for name in keys.real_fields if is_distribution(given.get(name))}
        medians = {name: quantiles(each, [0.5])[0] for name, each in prior.items()}
        scenario = keys.scenario(**given | medians)
        corners = product(*(quantiles(each, [EDGE, 1 - EDGE]) for each in prior.values()))
        try:
            ends = [scenario.replace(**dict(zip(prior, at, strict=True))) for at in corners if at]
        except ValueError as error:
            error.add_note(f"The prior on {', '.join(prior)} reaches that state.")
            raise
        if any(each.budget != scenario.budget for each in ends):
            raise ValueError(
                f"A learner is prepared for one budget, so no prior may change the counts or the "
                f"bounds; got one on {', '.join(prior)} that does."
            )
        return cls(scenario, prior, all(each.in_bounds for each in (scenario, *ends)))

    def values(self, names: Iterable[str]) -> dict[str, Any]:
        """Return some fields, with its prior in place of one that has a prior."""
        return {name: self.prior.get(name) or getattr(self.scenario, name) for name in names}
