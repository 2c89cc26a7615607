"""The columns that say how an experiment was run: strata, weights, chances and assignment."""

from collections.abc import Hashable, Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from repairkit.tables.reading.coding import code_treatment
from repairkit.tables.reading.column import Column, quote
from repairkit.tables.reading.frames import FrameReader
from repairkit.tables.reading.labels import label_key

#: Stated chances are refused if an arm's size is off by this many standard errors.
_IMPOSSIBLE_Z = 5.0


def read_groups(reader: FrameReader, names: tuple[Hashable, ...]) -> Column:
    """Return the labels of one column, or a label for each combination of several."""
    columns = [reader.read_labels(name) for name in names]
    return columns[0] if len(columns) == 1 else _cross(columns)


def _cross(columns: list[Column]) -> Column:
    """Return a label for each combination of some columns' labels, under a tuple of their names."""
    codes, labels = np.zeros(len(columns[0].values), dtype=np.intp), list[tuple[Any, ...]]([()])
    for column in columns:
        is_complete, own = (codes >= 0) & (column.values >= 0), column.labels or []
        found, cells = pd.factorize((codes * len(own) + column.values)[is_complete])
        codes = np.full(len(codes), -1)
        codes[is_complete] = found
        labels = [(*labels[cell // len(own)], own[cell % len(own)]) for cell in cells.tolist()]
    return Column(columns[0].sample, tuple(column.name for column in columns), codes, labels)


def read_numbers(reader: FrameReader, name: Hashable, role: str) -> Column:
    """Return a column that must hold numbers."""
    column = reader.read(name).as_numbers()
    if column.labels is not None:
        raise column.error(f"is the {role}, so it must be numeric; got {quote(column.labels)}.")
    return column


def as_labels(column: Column) -> Column:
    """Return a column with a label for each of its values."""
    if column.labels is not None:
        return column
    codes, values = pd.factorize(column.values)
    return Column(column.sample, column.name, codes, number_labels(values))


def number_labels(values: NDArray[Any]) -> list[Any]:
    """Return labels that are the same for a number in any dtype."""
    if values.dtype.kind != "f":
        return list(values.tolist())
    # The shortest digits of a float32 are those that it was typed with.
    numbers = values if values.itemsize >= 8 else values.astype(str).astype(float)
    return [int(at) if at.is_integer() else at for at in numbers.tolist()]


def read_chances(reader: FrameReader, given: Any, randomised: Column) -> Column:
    """Return a column of chances, or one chance for all rows.

    Given one of those for each arm, return the chance of the arm that each row got.
    """
    if isinstance(given, Mapping):
        return _own_chances(reader, given, as_labels(randomised))
    if isinstance(given, Real) and given not in reader.names:
        if not 0 < float(given) < 1:
            raise ValueError(f"propensity must lie strictly between 0 and 1; got {given}.")
        return Column(
            reader.sample, f"propensity={given:g}", np.full(len(randomised.values), given)
        )
    return read_numbers(reader, given, "propensity")


def _own_chances(reader: FrameReader, given: Mapping[Any, Any], arms: Column) -> Column:
    chances = {label_key(arm): read_chances(reader, at, arms).values for arm, at in given.items()}
    if len(set(arms.keys) - chances.keys()) > 1 or not chances.keys() <= set(arms.keys):
        raise arms.error(
            f"has the arms {quote(arms.labels or [])}, and propensity must name all or all but one "
            f"of them; got {quote(list(given))}."
        )
    rest = 1 - np.sum(list(chances.values()), axis=0)
    own = np.full(len(arms.values), np.nan)
    for code, key in enumerate(arms.keys):
        np.copyto(own, chances.get(key, rest), where=arms.values == code)
    return Column(reader.sample, "propensity", own)


def check_weights(weights: Column) -> None:
    """Refuse negative weights, and weights that are all 0."""
    lowest = weights.values.min()
    if lowest < 0 or not weights.values.any():
        found = f"{lowest:g}" if lowest else "only zeros"
        raise weights.error(f"holds weights, which must be 0 or more and not all 0; got {found}.")


def check_chances(propensity: Column) -> None:
    """Refuse a chance of 0 or 1, at which rows have nothing to be compared with."""
    lowest, highest = propensity.values.min(), propensity.values.max()
    if not 0 < lowest <= highest < 1:
        raise propensity.error(
            f"is the propensity, so it must lie strictly between 0 and 1; got {lowest:g} to "
            f"{highest:g}. Give shares and not percentages, and leave out rows that could get "
            "only one arm."
        )


def check_chances_fit(
    propensity: Column, surplus: Any, cluster: Column | None, meaning: str
) -> None:
    """Refuse chances that cannot have made the arms, where ``surplus`` should have mean 0."""
    if cluster:
        surplus = np.bincount(cluster.values, surplus)
    if surplus.sum() ** 2 > _IMPOSSIBLE_Z**2 * (surplus @ surplus):
        raise propensity.error(
            "does not fit the sizes of the arms: chance cannot explain the difference. It must be "
            f"{meaning}. Look also for rows that were lost from one arm."
        )


def check_propensity(propensity: Column, randomised: Column, cluster: Column | None) -> None:
    """Refuse chances that are not those of the higher of two arms."""
    check_chances(propensity)
    arms = randomised.two_values()
    if arms is None:
        raise randomised.error("has more than two values, but a propensity needs two arms.")
    chances = propensity.values.astype(float, copy=False)
    surplus = (randomised.values == arms[1]) - chances
    # The second sum catches chances that are right on average, and wrong for each kind of row.
    for terms in (surplus, surplus * (chances - chances.mean())):
        check_chances_fit(propensity, terms, cluster, "each row's chance of the treated arm")


def code_assignment(column: Column, treated: Any, *, needs_order: bool) -> Column:
    """Return an assignment as two numbers. Their order matters only to a propensity."""
    labels = column.labels or []
    if len(labels) > 2 or not (labels or column.two_values()):
        raise column.error("is the assignment, so it must have two values; it has more.")
    if treated is None or label_key(treated) not in column.keys:
        treated = labels[0] if len(labels) == 2 and not needs_order else None
    try:
        return code_treatment(column, treated)[0]
    except ValueError:
        if len(labels) < 2:
            raise
        raise column.error(
            f"has the labels {quote(labels)}, and nothing says whose chance the propensity is. "
            "Code it as 0 and 1, or with the treatment's labels."
        ) from None
