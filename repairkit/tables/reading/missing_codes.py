"""Finding a number that stands for "unknown", such as −999, in a treatment or an outcome.

Being far out is no sign of one, since real outcomes are skewed. A code is an extreme that is cut
off from all other values, and that is also written like a code, or repeated exactly.
"""

import math
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from repairkit.tables.reading.column import Column, count_of
from repairkit.tables.reading.screening import FEW_LEVELS

#: 9, 97, 999, 999.9 and 888, with either sign, and the negative digits.
_CODE = re.compile(r"-?(?:9+[6-8]?|99+\.9+|66+|77+|88+|7|8)|-[1-6]")
_INTEGER_LIMITS = (2**8 - 1, 2**15 - 1, 2**16 - 1, 2**31 - 1, 2**32 - 1, -(2**15), -(2**31))
#: Surveys have up to this many codes at one end, for "refused", "not asked" and so on.
_MOST_CODES = 4
#: A value is repeated from this many rows, and rare below this share. A dose of a design is not.
_REPEATED, _RARE = 3, 0.15
#: The gap that cuts a value off, in ranges of the other values: if it is written like a code and
#: is rare and repeated, if it is only written like one, and if it is only repeated. They are set
#: so that the ordinary columns of ``python -m benchmarks.tables`` pass.
_NEAR, _FAR, _REMOTE = 0.5, 3, 100
#: The same for a further price, or a further dose, which may well be ten times the last.
_NEXT_PRICE = 20


def refuse_missing_codes(column: Column, *, is_treatment: bool = False) -> None:
    """Refuse numbers of which the lowest or highest seem to mean that the value is unknown."""
    values = column.values
    if column.labels is not None or values.dtype.kind == "b" or not len(values):
        return
    if not all(map(math.isfinite, column.ends)):
        refuse_missing_codes(
            column.with_numbers(values[np.isfinite(values)]), is_treatment=is_treatment
        )
    elif _deserves_sorting(column):
        found, counts = np.unique(values, return_counts=True)
        for order in (slice(None), slice(None, None, -1)):
            if n_codes := _count_codes(found[order], counts[order], is_treatment):
                codes, others = found[order][-n_codes:], found[order][:-n_codes]
                raise column.error(
                    f"has {' or '.join(map(_write, codes))} in "
                    f"{count_of(counts[order][-n_codes:].sum(), 'row')}, while its other values "
                    f"run from {_write(others.min())} to {_write(others.max())}. That looks like "
                    "a code for a missing value: replace it with a null and pass missing='drop'. "
                    "If it is a real value, give the column in another unit, in every table."
                )


def _write(value: Any) -> str:
    is_float = isinstance(value, np.floating)
    return np.format_float_positional(value, trim="-") if is_float else str(value)


def _looks_like_code(value: Any) -> bool:
    return float(value) in _INTEGER_LIMITS or bool(_CODE.fullmatch(_write(value)))


def _deserves_sorting(column: Column) -> bool:
    """Return False for most large columns, at the cost of a pass or two."""
    seen = column.values_seen.astype(float)
    if len(seen) <= 3:
        return column.two_values() is None
    inner_range = seen[-2] - seen[1]
    return any(
        _looks_like_code(end)
        or (
            abs(float(end) - seen[len(seen) // 2]) > _REMOTE * inner_range
            and np.count_nonzero(column.values == end) >= _REPEATED
        )
        for end in column.ends
    )


def _count_codes(found: NDArray[Any], counts: NDArray[np.intp], is_treatment: bool) -> int:
    """Return how many of the last of these sorted, distinct values are codes."""
    for n_codes in range(min(_MOST_CODES, len(found) - 2), 0, -1):
        others, code = found[:-n_codes].astype(float), float(found[-n_codes])
        # A code at the other end must not widen the range.
        if len(others) > 2 and _looks_like_code(found[0]):
            others = others[1:] if abs(others[1] - others[0]) > np.ptp(others[1:]) else others
        gap = abs(code - others[-1]) / (np.ptp(others) or np.inf)
        is_rare = counts[-n_codes:].sum() < _RARE * counts.sum()
        is_repeated = counts[-n_codes:].max() >= _REPEATED
        if not all(map(_looks_like_code, found[-n_codes:])):
            is_third_arm = is_treatment and len(others) == 2 and is_rare and gap > _NEXT_PRICE
            is_remote = len(others) > FEW_LEVELS and is_repeated and gap > _REMOTE
            is_code = n_codes == 1 and (is_third_arm or is_remote)
        elif code < 0 <= others[-1] < others[0]:
            # These are the only negative values. Whole numbers may thin out past 0 by chance.
            is_past_edge = counts[-n_codes - 1] > _REPEATED and others[-1] - code > 1
            is_apart = is_repeated and (is_past_edge or code <= -9 or (others % 1).any())
            is_code = code <= -999 or gap > _FAR or (is_rare and (is_apart or len(others) == 2))
        elif code > 0 and _are_prices(others):
            is_code = gap > _NEXT_PRICE
        else:
            # A count may jump to 9 once, a rating goes up to it in steps of 1, and a common 7 is
            # a week.
            is_small_count = abs(code) < 10 and (len(others) > 2 or (code == 7 and not is_rare))
            is_near = is_rare and is_repeated and gap > _NEAR and abs(code - others[-1]) > 1
            is_code = is_near or (gap > _FAR and not is_small_count)
        if is_code:
            return n_codes
    return 0


def _are_prices(values: NDArray[Any]) -> bool:
    """Return whether most of the last few values end in 9, so that one more is no surprise."""
    prices = values[values != 0][-_MOST_CODES:]
    return 2 * sum(f"{price:g}".endswith("9") for price in prices) > len(prices)
