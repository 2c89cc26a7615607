"""A treatment, an outcome or a covariate, read as a regression needs it."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from repairkit.tables.reading.column import Column, quote
from repairkit.tables.reading.frames import FrameReader
from repairkit.tables.reading.screening import refuse_misread_labels


def read_treatment(reader: FrameReader, name: Hashable) -> Column:
    """Return doses or labels. The levels of a categorical are arms, unless they are 0 and 1."""
    column = reader.read(name)
    return column.as_numbers() if set(column.labels or ()) <= {0, 1} else column


def read_outcome(reader: FrameReader, name: Hashable) -> Column:
    """Return the outcome as numbers."""
    column = reader.read(name).as_numbers()
    if column.labels is not None:
        refuse_misread_labels(column)
        raise column.error(
            f"is the outcome, so it must be numeric or boolean; got {quote(column.labels)}."
        )
    return column


def read_covariate(reader: FrameReader, name: Hashable) -> Column:
    """Return numbers, or labels that do not stand for numbers."""
    column = reader.read(name)
    refuse_misread_labels(column)
    return column


def code_treatment(column: Column, treated: Any) -> tuple[Column, Any]:
    """Return a complete treatment as numbers, and the label that stands for 0 if there is one."""
    values, labels = column.values, column.labels
    if (values == values[0]).all():
        only = values[0].item() if labels is None else labels[0]
        raise column.error(f"is constant: every row has {only!r}, so no effect can be measured.")
    if labels is None and treated is None:
        return column, None
    if labels is None:
        found, values = np.unique(values, return_inverse=True)
        labels = found.tolist()
    if len(labels) > 2 or treated is None:
        refuse_misread_labels(column)
    if len(labels) > 2:
        raise column.error(
            f"has {len(labels):,} labels ({quote(labels)}), but a labelled treatment must have "
            "two. Keep two arms, or give a numeric dose and leave out treated=."
        )
    if treated not in labels:
        raise column.error(
            f"has the labels {quote(labels)}. Name the treated one with treated=; got {treated!r}."
        )
    position = labels.index(treated)
    return column.with_numbers(values == position), labels[1 - position]
