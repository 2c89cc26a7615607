"""The parts of a sample, and which of its independent units each part has."""

from typing import Any

import numpy as np

from repairkit.tables.reading import Sample
from repairkit.tables.reading.column import Column
from repairkit.tables.regression.specification import Indices, Rows


class Segments:
    """The rows of each segment, by its key. With no column there is one segment, of all rows."""

    def __init__(self, column: Column | None) -> None:
        self.labels: dict[str, Any] = {"": None}
        self.rows: dict[str, Indices | None] = {"": None}
        if column:
            codes = column.values.astype(np.min_scalar_type(column.n_levels))
            order, edges = np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))
            self.labels = dict(zip(column.keys, column.labels or (), strict=True))
            self.rows = dict(zip(column.keys, np.split(order, edges[:-1]), strict=True))
            if len(self.labels) < column.n_levels:
                raise column.error("has segments whose names differ only in case. Rename them.")


def take_rows(sample: Sample, rows: Indices | None) -> tuple[Sample, Rows]:
    """Return some rows, or all, and the place of each of their units among the sample's."""
    if rows is None:
        return sample, slice(None)
    part = sample.subset(rows)
    if not (sample.cluster and part.cluster):
        return part, rows
    units = np.empty(part.n_units, dtype=np.intp)
    units[part.cluster.values] = sample.cluster.values[rows]
    return part, units
