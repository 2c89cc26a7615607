"""A cell's scenario, and the prior over its state if it has one."""

from collections.abc import Iterable
from itertools import product
from typing import Any, NamedTuple, Self

from repairkit.evaluation.grid.cells import Cell
from repairkit.evaluation.grid.keys import GridKeys
from repairkit.evaluation.grid.priors import EDGE, Prior, is_distribution, quantiles
from repairkit.model.base_scenario import BaseScenario
from repairkit.model.bounds import CHOOSE_BOUNDS


class Situation(NamedTuple):
    """A scenario, and the priors of some of its fields. It stands at their medians."""

    scenario: BaseScenario
    prior: Prior
    in_bounds: bool

    @classmethod
    def of(cls, cell: Cell, keys: GridKeys) -> Self:
        """Build it from a cell, and refuse a state that breaks bounds which nobody chose."""
        given = {name: cell[name] for name in keys.fields if name in cell}
        prior = {name: given[name] for name in keys.real_fields if is_distribution(given.get(name))}
        medians = {name: quantiles(each, [0.5])[0] for name, each in prior.items()}
        scenario = keys.scenario(**given | medians)
        corners = product(*(quantiles(each, [EDGE, 1 - EDGE]) for each in prior.values()))
        ends = [scenario.replace(**dict(zip(prior, at, strict=True))) for at in corners if at]
        if any(each.budget != scenario.budget for each in ends):
            raise ValueError(
                f"A learner is prepared for one budget, so no prior may change the counts or the "
                f"bounds; got one on {', '.join(prior)} that does."
            )
        in_bounds = all(each.in_bounds for each in (scenario, *ends))
        if not in_bounds and "bounds" in keys.defaults.keys() - given.keys():
            raise ValueError(
                f"{'The prior around ' if prior else ''}{scenario} lies outside the default "
                f"bounds, which the rules trust. {CHOOSE_BOUNDS}"
            )
        return cls(scenario, prior, in_bounds)

    def values(self, names: Iterable[str]) -> dict[str, Any]:
        """Return some fields, with its prior in place of one that has a prior."""
        return {name: self.prior.get(name) or getattr(self.scenario, name) for name in names}
