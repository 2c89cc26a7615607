"""From ``param_grid`` and ``derive`` to the values of each cell."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from inspect import signature
from itertools import product
from typing import Any, TypeAlias

import narwhals as nw
import pandas as pd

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
    taken = {name for names in arguments.values() for name in names}

    def fill(cell: Cell, key: str, waiting: tuple[str, ...] = ()) -> None:
        """Derive a key, after any others that its function takes."""
        if key in waiting:
            raise ValueError(f"derive must not go in a circle; got {[*waiting, key]}.")
        given = {}
        for name, argument in arguments[key].items():
            if name in derive and name not in cell:
                fill(cell, name, (*waiting, key))
            if name in cell or (argument.default is argument.empty and name in keys.defaults):
                given[name] = cell.get(name, keys.defaults.get(name))
            elif argument.default is argument.empty:
                raise ValueError(
                    f"derive[{key!r}] must take keys of param_grid or derive "
                    f"({', '.join({**cell, **derive})}); got the argument {name!r}."
                )
        try:
            cell[key] = keys.plain(key, derive[key](**given))
        except Exception as error:
            error.add_note(f"While deriving {key} from {given}.")
            raise

    for given_keys in dict.fromkeys(map(tuple, grids)):
        keys.check([*given_keys, *derive], taken)
    for grid in grids:
        axes = ([keys.plain(key, value) for value in grid[key]] for key in grid)
        for values in product(*axes):
            cell = dict(zip(grid, values, strict=True))
            for key in derive:
                if key not in cell:
                    fill(cell, key)
            yield {key: cell[key] for key in (*grid, *derive)}


def _read_grids(param_grid: Any) -> Sequence[Mapping[str, Any]]:
    """Return the grid as dicts of lists. A single setting has lists of one value."""
    # scikit-learn's classes are known by an attribute, since importing them would slow workers.
    grids = getattr(param_grid, "param_grid", param_grid)
    if isinstance(grids, Mapping):
        grids = [grids]
    elif hasattr(grids, "param_distributions"):
        _check_size(len(grids))
        grids = list(map(_single, grids))
    elif isinstance(grids, Sequence) and all(isinstance(grid, Mapping) for grid in grids):
        is_single = not all(_is_axis(values) for grid in grids for values in grid.values())
        grids = list(map(_single, grids)) if is_single else grids
    elif isinstance(frame := nw.from_native(grids, pass_through=True), nw.DataFrame):
        _check_size(len(frame))
        grids = [_single(_present(row)) for row in frame.iter_rows(named=True)]
    else:
        grids = []
    if not grids:
        raise TypeError(
            f"param_grid must be a dict of lists, a list of such dicts or of single settings, a "
            f"DataFrame, a ParameterGrid or a ParameterSampler, and not empty; got {param_grid!r}."
        )
    for key, values in (item for grid in grids for item in grid.items()):
        if not (_is_axis(values) and len(values)):
            raise TypeError(
                f"param_grid[{key!r}] must be a list or an array with at least one value; "
                f"got {values!r}."
            )
    _check_size(sum(math.prod(map(len, grid.values())) for grid in grids))
    return list(grids)


def _single(setting: Mapping[str, Any]) -> dict[str, list[Any]]:
    return {key: [value] for key, value in setting.items()}


def _present(row: Mapping[str, Any]) -> dict[str, Any]:
    """Leave out a table's missing entries, so that those keys keep their defaults."""
    return {key: value for key, value in row.items() if pd.isna(value) is not True}


def _check_size(size: int) -> None:
    if size > MAX_CELLS:
        raise ValueError(f"param_grid must have at most {MAX_CELLS:,} cells; got {size:,}.")


def _is_axis(values: object) -> bool:
    return isinstance(values, list | tuple | range) or getattr(values, "ndim", 0) > 0
