"""From ``param_grid`` and ``derive`` to the values of each cell."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from inspect import Parameter, signature
from itertools import product, zip_longest
from typing import Any, TypeAlias

from repairkit.evaluation.grid.keys import GridKeys

Cell: TypeAlias = dict[str, Any]
Derive: TypeAlias = Mapping[str, Callable[..., Any]]
#: The table of a grid this large takes about a gigabyte for each pipeline.
MAX_CELLS = 10**6


def expand(param_grid: Any, derive: Derive, keys: GridKeys) -> Iterator[Cell]:
    """Yield each cell with its derived values. Keys keep the user's order; the last is fastest."""
    grids = _read_grids(param_grid)
    arguments = {key: signature(function).parameters for key, function in derive.items()}
    for key in derive:
        if all(key in grid for grid in grids):
            raise ValueError(f"{key!r} must be in param_grid or in derive; got it in both.")
    for grid in grids:
        names_in_order = dict.fromkeys([*grid, *derive])
        keys.check(names_in_order, {name for names in arguments.values() for name in names})
        steps = list(_derivation_steps(grid, arguments, keys.defaults))
        axes = ([keys.plain(key, value) for value in grid[key]] for key in grid)
        for values in product(*axes):
            cell: Cell = dict(zip_longest(names_in_order, values))
            for key, names in steps:
                given = {name: cell.get(name, keys.defaults.get(name)) for name in names}
                try:
                    cell[key] = keys.plain(key, derive[key](**given))
                except Exception as error:
                    error.add_note(f"While deriving {key} from {given}.")
                    raise
            yield cell


def _read_grids(param_grid: Any) -> Sequence[Mapping[str, Any]]:
    # A ParameterGrid is known by its attribute, since importing it would slow every worker.
    grids = getattr(param_grid, "param_grid", param_grid)
    grids = [grids] if isinstance(grids, Mapping) else grids
    if not (isinstance(grids, Sequence) and grids and all(isinstance(g, Mapping) for g in grids)):
        raise TypeError(
            f"param_grid must be a dict, a list of dicts or a ParameterGrid; got {param_grid!r}."
        )
    for key, values in (item for grid in grids for item in grid.items()):
        if not (_is_axis(values) and len(values)):
            raise TypeError(
                f"param_grid[{key!r}] must be a list or an array with at least one value; "
                f"got {values!r}."
            )
    size = sum(math.prod(map(len, grid.values())) for grid in grids)
    if size > MAX_CELLS:
        raise ValueError(f"param_grid must have at most {MAX_CELLS:,} cells; got {size:,}.")
    return grids


def _is_axis(values: object) -> bool:
    return isinstance(values, list | tuple | range) or getattr(values, "ndim", 0) > 0


def _derivation_steps(
    grid: Collection[str], arguments: Mapping[str, Mapping[str, Parameter]], defaults: Cell
) -> Iterator[tuple[str, list[str]]]:
    """Yield the keys to derive, each after those that it takes, with the arguments to pass."""
    needs = {key: names for key, names in arguments.items() if key not in grid}
    graph = {key: [name for name in names if name in needs] for key, names in needs.items()}
    try:
        order = list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        raise ValueError(f"derive must not go in a circle; got {error.args[1]}.") from None
    for key in order:
        given = [name for name in needs[key] if name in grid or name in needs]
        for name, argument in needs[key].items():
            if name not in given and argument.default is argument.empty:
                if name not in defaults:
                    raise ValueError(
                        f"derive[{key!r}] must take keys of param_grid or derive "
                        f"({', '.join([*grid, *needs])}); got the argument {name!r}."
                    )
                given.append(name)
        yield key, given
