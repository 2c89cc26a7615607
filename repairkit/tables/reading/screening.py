"""Refusals of columns that a regression would accept and misread."""

import datetime
import re
from itertools import compress
from numbers import Real

import numpy as np

from repairkit.tables.reading.column import Column, count_of, quote

_CURRENCY = r"(?:[A-Z]{0,2}[$€£¥₹₩₽¢]|USD|EUR|GBP|CHF|JPY)"
_DIGITS = r"(?:\d+(?:[.,'’_\s]\d+)*\.?|[.,]\d+)(?:[eE][-+]?\d+)?"
_AMOUNT = rf"\(?[-+−]?\s?{_CURRENCY}?\s?[-+−]?{_DIGITS}\s?(?:%|{_CURRENCY})?\)?"
_UNIT = r"(?:\s[^\W\d]{1,5}|(?!st|nd|rd|th)[a-zµ°]{1,3}|[KM]|\s?°[CF])"
_NUMBER = re.compile(rf"{_AMOUNT}{_UNIT}?")
#: What stays a number even in a categorical column: more than the bare digits of a code.
_FORMATTED_NUMBER = re.compile(rf"(?![-+]?\d+$){_AMOUNT}")
_ID_NAME = re.compile(r"(?:^|[\W_])(?i:id|uid|uuid)$|[a-z](?:Id|ID)$")
_LABELS_EXAMINED = 1000
#: A categorical with more levels than this share of the rows leaves almost none to compare.
_ID_SHARE = 0.9
#: Distinct integers are an ID if chance alone would have repeated this many of them.
_ID_COLLISIONS = 20


def refuse_misread_labels(column: Column) -> None:
    """Refuse labels that are numbers stored as text, dates or complex numbers."""
    labels = (column.labels or [])[:_LABELS_EXAMINED]
    if column.is_declared_category:
        is_number = [
            isinstance(label, str) and bool(_FORMATTED_NUMBER.fullmatch(label.strip()))
            for label in labels
        ]
    else:
        _refuse_unitless(column, labels)
        is_number = list(map(_looks_like_number, labels))
    if not any(is_number):
        return
    codes = column.glimpse()
    in_rows = np.array(is_number)[codes[(codes >= 0) & (codes < len(labels))]]
    if 2 * sum(is_number) >= len(labels) or 2 * in_rows.sum() > len(in_rows):
        texts = [label for label in compress(labels, is_number) if isinstance(label, str)]
        others = [label for label in labels if not _looks_like_number(label)]
        found = f"numbers stored as text ({quote(texts)})" if texts else "numbers"
        among = f", mixed with text ({quote(others)})" if others else ""
        remedy = "make it a categorical of plain digits, or put a letter before each"
        raise column.error(
            f"holds {found}{among}. Convert it to a numeric dtype. If they are codes, {remedy}."
        )


def _looks_like_number(label: object) -> bool:
    if isinstance(label, bytes):
        label = label.decode(errors="replace")
    return isinstance(label, Real) or bool(_NUMBER.fullmatch(str(label).strip()))


def _refuse_unitless(column: Column, labels: list[object]) -> None:
    for label in labels:
        if isinstance(label, datetime.date | datetime.time | datetime.timedelta):
            raise column.error(
                "holds dates or times, which have no one unit. Convert it to numbers, such as "
                "days, or to a categorical for one effect per value."
            )
        if isinstance(label, complex):
            raise column.error(f"holds complex numbers, such as {label}; it needs real ones.")


def refuse_identifier(column: Column) -> None:
    """Refuse a covariate that names its rows and does not describe them."""
    rows = len(column.values)
    if column.labels is not None:
        if column.n_levels > _ID_SHARE * rows:
            raise column.error(
                f"looks like an ID: it has {count_of(column.n_levels, 'distinct value')} in "
                f"{rows:,} rows, which leaves almost none to compare. Remove it from covariates."
            )
    elif _ID_NAME.search(str(column.name)) and column.two_values() is None:
        raise column.error(
            "looks like an ID by its name, and a slope on an ID means nothing. Remove it from "
            "covariates, make it a categorical if it names groups, or rename it if it is a "
            "quantity."
        )
    elif column.is_integer and _avoids_repeats(column):
        raise column.error(
            f"looks like an ID: its {rows:,} integers are close together and never repeat. Remove "
            "it from covariates, or convert it to floats if it is a quantity, such as a trend."
        )


def _avoids_repeats(column: Column) -> bool:
    values, glimpse = column.values, column.glimpse()
    if len(np.unique(glimpse)) < len(glimpse):
        return False
    rows, span = len(values), int(values.max()) - int(values.min()) + 1
    is_crowded = rows**2 > 2 * _ID_COLLISIONS * span or (span == rows and rows >= 20)
    return is_crowded and bool(np.diff(np.sort(values)).all())
