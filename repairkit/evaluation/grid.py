"""From ``param_grid`` and ``derive`` to the values of each cell."""

import inspect
import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import MISSING, fields
from difflib import get_close_matches
from itertools import product
from typing import Any, TypeAlias

import numpy as np

from repairkit.model.scenario import Scenario
from repairkit.pipeline import RepairPipeline
from repairkit.validation import check_count, check_real

Cell: TypeAlias = dict[str, Any]
Derive: TypeAlias = Mapping[str, Callable[..., Any]]

SCENARIO_KEYS = tuple(field.name for field in fields(Scenario))
_DEFAULTS = {each.name: each.default for each in fields(Scenario) if each.default is not MISSING}
_REQUIRED = frozenset(SCENARIO_KEYS) - _DEFAULTS.keys()
_OWN_KEYS = frozenset((*SCENARIO_KEYS, "eta"))
MAX_CELLS = 10**6


def is_part_key(key: str) -> bool:
    """Return whether a key names a part of a pipeline, or a parameter nested in one."""
    return key.partition("__")[0] in RepairPipeline.parts


def unknown_key(key: str, known: Collection[str]) -> ValueError:
    """Return the error for a key that nothing takes."""
    nearest = get_close_matches(key, [*_OWN_KEYS, *known], n=1)
    return ValueError(
        f"The key {key!r} is not a Scenario field ({', '.join(SCENARIO_KEYS)}), eta, a part or "
        f"parameter of any pipeline, or an argument of a derive function."
        + (f" Did you mean {nearest[0]!r}?" if nearest else "")
    )


def expand(param_grid: Any, derive: Derive | None) -> Iterator[Cell]:
    """Yield each cell with its derived values. Keys keep the user's order; the last is fastest."""
    grids = _check_grids(param_grid)
    derive = {} if derive is None else derive
    arguments = _arguments(derive)
    for key in derive:
        if all(key in grid for grid in grids):
            raise ValueError(f"{key!r} must be in param_grid or in derive; got it in both.")
    taken = {name for names in arguments.values() for name in names}
    for grid in grids:
        for key in (*grid, *derive):
            if not (key in _OWN_KEYS or key in taken or is_part_key(key)):
                raise unknown_key(key, [*taken, *RepairPipeline.parts])
        steps = _derivation_order(grid, arguments)
        missing = _REQUIRED.difference(grid, derive)
        if missing:
            raise ValueError(
                f"param_grid or derive must give h, m, n and k; got no "
                f"{', '.join(sorted(missing))} beside {', '.join(grid) or 'an empty grid'}."
            )
        for values in product(*grid.values()):
            cell = dict(zip(grid, values, strict=True))
            for key, names in steps:
                given = {name: cell[name] if name in cell else _DEFAULTS[name] for name in names}
                try:
                    cell[key] = _plain(key, derive[key](**given))
                except Exception as error:
                    error.add_note(f"While deriving {key} from {given}.")
                    raise
            yield cell


def _plain(key: str, value: Any) -> Any:
    """Return a value as Python's own number, which neither overflows nor changes a hash."""
    if key in ("m", "n", "k"):
        return check_count(key, value)
    if key == "eta":
        return check_real(key, value, above=0)
    return value.item() if isinstance(value, np.generic) else value


def _check_grids(param_grid: Any) -> list[dict[str, list[Any]]]:
    # A ParameterGrid is known by its attribute, since importing it would slow every worker.
    given = getattr(param_grid, "param_grid", param_grid)
    given = [given] if isinstance(given, Mapping) else given
    if not (isinstance(given, Sequence) and given and all(isinstance(g, Mapping) for g in given)):
        raise TypeError(
            f"param_grid must be a dict, a list of dicts or a ParameterGrid; got {param_grid!r}."
        )
    for grid in given:
        for key, values in grid.items():
            _check_axis(key, values)
    size = sum(math.prod(map(len, grid.values())) for grid in given)
    if size > MAX_CELLS:
        raise ValueError(f"param_grid must have at most {MAX_CELLS:,} cells; got {size:,}.")
    return [{key: [_plain(key, at) for at in grid[key]] for key in grid} for grid in given]


def _check_axis(key: Any, values: Any) -> None:
    if not isinstance(key, str):
        raise TypeError(f"The keys of param_grid must be strings; got {key!r}.")
    if not (isinstance(values, list | tuple | range) or getattr(values, "ndim", 0) == 1):
        raise TypeError(
            f"param_grid[{key!r}] must be a list or a 1-D array, even for one value; "
            f"got {values!r}."
        )
    if not len(values):
        raise ValueError(f"param_grid[{key!r}] must hold at least one value; got none.")


def _arguments(derive: Derive) -> dict[str, dict[str, bool]]:
    """Return each function's arguments, and whether it can do without them."""
    if not isinstance(derive, Mapping):
        raise TypeError(f"derive must be a dict of functions; got {derive!r}.")
    arguments = {}
    for key, function in derive.items():
        if not (isinstance(key, str) and callable(function)):
            raise TypeError(
                f"derive must map names to functions of other keys, such as "
                f"{{'m': lambda k: k**3}}; got {key!r}: {function!r}."
            )
        arguments[key] = {
            name: argument.default is not argument.empty
            for name, argument in inspect.signature(function).parameters.items()
        }
    return arguments


def _derivation_order(
    grid: Collection[str], arguments: dict[str, dict[str, bool]]
) -> list[tuple[str, list[str]]]:
    """Return the keys to derive, each after those that it takes, with the arguments to pass."""
    waiting = {key: names for key, names in arguments.items() if key not in grid}
    steps = []
    while waiting:
        key = next((key for key in waiting if waiting.keys().isdisjoint(waiting[key])), None)
        if key is None:
            raise ValueError(f"derive must not go in a circle; got one among {', '.join(waiting)}.")
        names = []
        for name, is_optional in waiting.pop(key).items():
            if name in grid or name in arguments or (name in _DEFAULTS and not is_optional):
                names.append(name)
            elif not is_optional:
                raise ValueError(
                    f"derive[{key!r}] must take keys of param_grid or derive "
                    f"({', '.join([*grid, *arguments])}); got the argument {name!r}."
                )
        steps.append((key, names))
    return steps
