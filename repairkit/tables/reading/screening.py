"""Refusals of columns that a regression would accept and misread."""

import datetime
import re
from typing import Any

import numpy as np

from repairkit.tables.reading.column import Column, count_of, quote

#: Up to this many values, an effect for each is as good a model as a slope.
FEW_LEVELS = 10
#: One number, with any signs, separators and symbols, and perhaps a short unit after it.
_QUANTITY = re.compile(
    r"(?:[A-Z]{0,2}[^\w\s<>≤≥#]|[A-Z]{3}\s|\s)*\d+(?:[.,'’\s]\d{3})*(?:[.,]\d+)?(?:[eE][-+]?\d+)?"
    r"[^\w+]*(?P<unit>(?!st|nd|rd|th)[a-zµKM]{1,3}|(?<=[\s°])[^\W\d]{1,5})?"
)
_CODE = re.compile(r"-?\d+(?:\.0)?")
#: So many labels are enough to tell what most of them are.
_LABELS_EXAMINED = 1000
_ID_NAME = re.compile(r"(?:^|[\W_])(?i:id|uid|uuid)$|[a-z](?:Id|ID)$")
#: A categorical with more levels than this share of the rows leaves almost none to compare.
_ID_SHARE = 0.9
#: Distinct integers are an ID if chance alone would have repeated this many of them.
_ID_COLLISIONS = 20


def refuse_misread_labels(column: Column) -> None:
    """Refuse labels that stand for quantities: dates, and numbers stored as text."""
    labels = (column.labels or [])[:_LABELS_EXAMINED]
    unitless = datetime.date | datetime.time | datetime.timedelta | complex
    if not column.is_declared_category and any(isinstance(at, unitless) for at in labels):
        kind = "complex numbers" if isinstance(labels[0], complex) else "dates or times"
        raise column.error(
            f"holds {kind} ({quote(labels, 2)}). Convert it to real "
            "numbers, such as days, or to a categorical for one effect per value."
        )
    if numbers := _numbers_as_text(labels, column.is_declared_category):
        others = [at for at in column.labels or () if not _QUANTITY.fullmatch(str(at))]
        found = "numbers stored as text" if isinstance(numbers[0], str) else "numbers"
        among = f", mixed with text ({quote(others)})" if others else ""
        raise column.error(
            f"holds {found}{among}: {quote(numbers)}. Convert it to a numeric dtype. If they are "
            "codes, make it a categorical of plain digits, or put a letter before each."
        )


def _numbers_as_text(labels: list[Any], is_declared: bool) -> list[Any]:
    """Return the labels that read as numbers, if a slope was probably meant and would differ."""
    if len(labels) <= (FEW_LEVELS if is_declared else 2) or str not in map(type, labels):
        return []
    matches = {label: _QUANTITY.fullmatch(str(label)) for label in labels}
    is_few = len(labels) <= FEW_LEVELS
    numbers = [at for at, found in matches.items() if found and not (is_few and found["unit"])]
    digits = [str(label) for label in numbers if _CODE.fullmatch(str(label))]
    if is_few:
        # A few whole numbers get an effect each anyway, and a band such as "1-5" is no number.
        with_digits = [label for label in labels if re.search(r"\d", str(label))]
        return numbers if len(digits) < len(numbers) == len(with_digits) else []
    is_padded = any(re.match(r"0\d", text) for text in digits)
    are_codes = len(digits) == len(labels) and (is_declared or is_padded)
    return numbers if 2 * len(numbers) >= len(labels) and not are_codes else []


def refuse_identifier(column: Column) -> None:
    """Refuse a covariate that names its rows and does not describe them."""
    rows = len(column.values)
    if column.n_levels > _ID_SHARE * rows:
        sign = f": it has {count_of(column.n_levels, 'distinct value')} in {rows:,} rows"
    elif column.labels is None and _ID_NAME.search(str(column.name)) and not column.two_values():
        sign = " by its name, and a slope on an ID means nothing"
    elif column.is_integer and _avoids_repeats(column):
        sign = f": its {rows:,} integers are close together and never repeat"
    else:
        return
    raise column.error(
        f"looks like an ID{sign}. Remove it from covariates or strata. If it names groups, make "
        "it a categorical, and if it is a quantity, give it as floats under another name."
    )


def _avoids_repeats(column: Column) -> bool:
    if column.shows_repeats():
        return False
    values = column.values
    rows, span = len(values), int(values.max()) - int(values.min()) + 1
    is_crowded = rows**2 > 2 * _ID_COLLISIONS * span or span == rows >= _ID_COLLISIONS
    return is_crowded and bool(np.diff(np.sort(values)).all())
