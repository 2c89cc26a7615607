"""How much of a column's variation may be nothing but rounding."""

import numpy as np

from repairkit.tables.reading.column import Column

#: A computed float64 column, such as a sum of shares, may be off by this many float spacings.
#: Narrower floats have few digits to spare: 4 spacings cover the errors of 200 operations.
_WIDE_SPACINGS, _NARROW_SPACINGS = 32, 4
#: A single rounding, which is all that is assumed of a dose or an outcome.
_STORED_SPACINGS = 2
#: Rounded numbers do not all end in more zero bits than this.
_SPARE_BITS = 1
_NARROW_BITS = np.finfo(np.float32).nmant


def relative_rounding(column: Column, *, is_computed: bool = True) -> float:
    """Return the error of a column's numbers, as a share of their size.

    The bits that they use show their precision, whatever their dtype is now. Whole numbers that
    leave some unused are exact.
    """
    values = column.ordered_glimpse
    if values.dtype.kind != "f":
        return 0.0
    bits = values.astype(float, copy=False).view(np.int64)
    mantissas = int(np.bitwise_or.reduce(bits)) | 1 << 52
    used_bits, n_bits = 53 - (mantissas & -mantissas).bit_length(), np.finfo(values.dtype).nmant
    if used_bits < n_bits - _SPARE_BITS:
        if (values % 1).any():
            n_bits = used_bits if used_bits == _NARROW_BITS else n_bits
        # A column that looks constant, such as a sum of shares, may still be off in a few rows.
        elif values[0] < values[-1]:
            return 0.0
    spacings = _WIDE_SPACINGS if n_bits > _NARROW_BITS else _NARROW_SPACINGS
    return 0.5**n_bits * (spacings if is_computed else _STORED_SPACINGS)
