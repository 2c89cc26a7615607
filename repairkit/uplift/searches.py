"""Keeping scikit-learn's searches from choosing among scores that are all NaN.

A search turns an error in ``fit`` or ``score`` into a warning and a NaN. If the rows are at fault,
every candidate gets one, and the first is named the winner. The warning quotes the traceback, so
a note on our errors lets a filter raise just those warnings.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

_NOTE = "ModelRepair cannot use these rows."


def raise_hidden_failures() -> None:
    """Make an error of any warning that quotes the note."""
    warnings.filterwarnings("error", f"(?s).*{_NOTE}")


@contextmanager
def stopping_any_search() -> Iterator[None]:
    """Mark an error, so that a search which catches it stops all the same."""
    try:
        yield
    except Exception as error:
        error.add_note(_NOTE)
        raise_hidden_failures()
        raise
