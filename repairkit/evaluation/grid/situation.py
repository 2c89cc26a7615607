"""A cell's scenario, and the prior over its state if it has one."""

from collections.abc import Iterable
from itertools import product
from typing import Any, NamedTuple, Self

from repairkit.evaluation.grid.cells import Cell
from repairkit.evaluation.grid.keys import GridKeys
from repairkit.evaluation.grid.labels import is_distribution
from repairkit.model.base_scenario import BaseScenario
from repairkit.model.bounds import Bounds

#: A prior is checked out to these quantiles. Any nearer to 0 or 1 round to an infinite state.
EDGE = 1e-15


class Situation(NamedTuple):
    """A scenario, and the priors of some of its fields. It stands at their medians."""

    scenario: BaseScenario
    prior: dict[str, Any]
    in_bounds: bool

    @classmethod
    def of(cls, cell: Cell, keys: GridKeys) -> Self:
        """Build it from a cell, and refuse a state that breaks bounds which nobody chose."""
        given = {name: cell[name] for name in keys.fields if name in cell}
        prior = {
            name: at
            for name, at in given.items()
            if name in keys.real_states and is_distribution(at)
        }
        scenario = keys.scenario(**given | {name: float(prior[name].median()) for name in prior})
        in_bounds = bool(scenario.in_bounds)
        if prior:
            corners = product(*(each.ppf([EDGE, 1 - EDGE]).tolist() for each in prior.values()))
            extremes = [scenario.replace(**dict(zip(prior, at, strict=True))) for at in corners]
            in_bounds &= all(each.in_bounds for each in extremes)
        for name, default in () if in_bounds else keys.defaults.items():
            if isinstance(default, Bounds) and name not in given:
                raise ValueError(
                    f"{'The prior around ' if prior else ''}{scenario} lies outside the default "
                    f"bounds, which the rules trust and clip to. Give {name!r} in the grid: "
                    f"[Bounds()] declares nothing, wider Bounds(...) can hold the state, and "
                    f"[Bounds.paper()] keeps the default for a stress test."
                )
        return cls(scenario, prior, in_bounds)

    def values(self, names: Iterable[str]) -> dict[str, Any]:
        """Return some fields, with its prior in place of one that has a prior."""
        return {name: self.prior.get(name) or getattr(self.scenario, name) for name in names}
