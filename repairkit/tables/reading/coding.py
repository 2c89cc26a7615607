"""A treatment, an outcome or a covariate, read as a regression needs it."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from repairkit.tables.reading.column import Column, quote
from repairkit.tables.reading.frames import FrameReader
from repairkit.tables.reading.labels import label_keys
from repairkit.tables.reading.missing_codes import refuse_missing_codes
from repairkit.tables.reading.screening import refuse_misread_labels

#: The keys of the labels that mean no and yes. "No", "false" and 0 all have the key "0".
_NO_AND_YES = {"0": 0, "n": 0, "f": 0, "1": 1, "y": 1, "t": 1}


def read_treatment(reader: FrameReader, name: Hashable) -> Column:
    """Return doses or labels. The levels of a categorical are arms, and not doses."""
    column = reader.read(name)
    refuse_missing_codes(column, is_treatment=True)
    return column


def read_outcome(reader: FrameReader, name: Hashable) -> Column:
    """Return the outcome as numbers. Yes and no are 1 and 0."""
    column = _yes_as_one(reader.read(name).as_numbers())
    if column.labels is not None:
        refuse_misread_labels(column)
        raise column.error(
            f"is the outcome, so it must be numeric or boolean, or yes and no; got "
            f"{quote(column.labels)}. Convert it, with a null for each unknown value."
        )
    refuse_missing_codes(column)
    return column


def read_covariate(reader: FrameReader, name: Hashable) -> Column:
    """Return numbers, or labels that do not stand for numbers."""
    column = reader.read(name)
    refuse_misread_labels(column)
    return column


def _yes_as_one(column: Column) -> Column:
    if column.labels is None or not set(column.keys) <= _NO_AND_YES.keys():
        return column
    return column.with_labels_as([_NO_AND_YES[key] for key in column.keys])


def code_treatment(column: Column, treated: Any) -> tuple[Column, Any]:
    """Return a complete treatment as numbers, and the label that stands for 0 if there is one."""
    if treated is None:
        column = _yes_as_one(column)
    values, labels = column.values, column.labels
    if column.ends[0] == column.ends[1]:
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
    *keys, wanted = label_keys([*labels, treated])
    if treated is None or wanted not in keys:
        raise column.error(
            f"has the labels {quote(labels)}. Name the treated one with treated=; got {treated!r}."
        )
    position = keys.index(wanted)
    return column.with_numbers(values == position), labels[1 - position]
