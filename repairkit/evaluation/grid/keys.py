"""Which keys a grid may have, and where each one goes."""

from collections.abc import Collection
from dataclasses import MISSING, fields
from difflib import get_close_matches
from typing import Any

import numpy as np
from scipy import stats

from repairkit.model.base_scenario import BaseScenario
from repairkit.pipeline import RepairPipeline
from repairkit.validation import check_choice, check_real

#: The annotations of a real number, as they stand and as postponed evaluation leaves them.
_REAL_TYPES = (float, float | None, "float", "float | None")


def is_pipeline_key(key: str) -> bool:
    """Return whether a key names a part of a pipeline, or a parameter nested in one."""
    return key.partition("__")[0] in RepairPipeline.parts


def _check_scenario_class(scenario: type[BaseScenario]) -> None:
    if not (isinstance(scenario, type) and issubclass(scenario, BaseScenario) and fields(scenario)):
        raise TypeError(
            f"scenario must be a subclass of BaseScenario with fields, under "
            f"@dataclass(frozen=True, kw_only=True); got {scenario!r}."
        )
    names = [each.name for each in fields(scenario)]
    for name in scenario.budget_fields:
        check_choice(f"Each of {scenario.__name__}.budget_fields", name, names)
    if taken := [name for name in names if name == "eta" or is_pipeline_key(name)]:
        raise ValueError(
            f"The grid gives {taken[0]!r} to pipelines, so no field may have that name."
        )
    if missing := {"learning", "assessment"} - {figure.role for figure in scenario.figures}:
        raise ValueError(f"{scenario.__name__}.figures needs one with the role {min(missing)!r}.")


class GridKeys:
    """The keys of a grid over one class of scenario."""

    def __init__(self, scenario: type[BaseScenario]) -> None:
        _check_scenario_class(scenario)
        self.scenario = scenario
        self.fields = {each.name: each for each in fields(scenario) if each.init}
        #: The fields that may have a prior.
        self.real_fields = [name for name, each in self.fields.items() if each.type in _REAL_TYPES]
        self.defaults = {
            name: each.default_factory() if callable(each.default_factory) else each.default
            for name, each in self.fields.items()
            if each.default is not MISSING or callable(each.default_factory)
        }

    def check(self, keys: Collection[str], derive_arguments: Collection[str]) -> None:
        """Refuse a key that nothing takes, and a grid that leaves out a required field."""
        for key in map(str, keys):
            if not (key in (*self.fields, "eta", *derive_arguments) or is_pipeline_key(key)):
                raise self.unknown(key, [*derive_arguments, *RepairPipeline.parts])
        if missing := [name for name in self.fields if name not in (*keys, *self.defaults)]:
            raise ValueError(
                f"param_grid or derive must give each field of {self.scenario.__name__} that has "
                f"no default; got no {', '.join(missing)} beside {', '.join(keys) or 'nothing'}."
            )

    def unknown(self, key: str, others: Collection[str]) -> ValueError:
        """Return the error for a key that nothing takes."""
        nearest = get_close_matches(key, [*self.fields, "eta", *others], n=1)
        return ValueError(
            f"The key {key!r} is not a {self.scenario.__name__} field ({', '.join(self.fields)}), "
            f"eta, a part or parameter of any pipeline, or an argument of a derive function."
            + (f" Did you mean {nearest[0]!r}?" if nearest else "")
        )

    def plain(self, key: str, value: Any) -> Any:
        """Return a number as Python's own, a count as an integer, and a prior frozen."""
        value = value.item() if isinstance(value, np.generic) else value
        if key == "eta":
            return check_real(key, value, above=0)
        if key in self.real_fields and isinstance(value, stats.rv_discrete | stats.rv_continuous):
            # A table of chances or a histogram has no parameters, so nobody thinks to freeze it.
            return value if value.numargs else value()
        is_count = key in self.fields and self.fields[key].type in (int, "int")
        return int(value) if is_count and type(value) is float and value.is_integer() else value
