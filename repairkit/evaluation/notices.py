"""Warnings as plain data, which can leave a worker and be kept in a cache."""

import sys
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

#: Warning filters belong to the whole process, so threads must take turns to record.
_RECORDING = threading.RLock()


class Notice(NamedTuple):
    """A warning's text, the module and name of its category, and where it was raised."""

    message: str
    module: str
    category: str
    filename: str
    lineno: int


@contextmanager
def recording() -> Iterator[list[Notice]]:
    """Hold back every warning. On exit the list has each distinct one."""
    notices: list[Notice] = []
    with _RECORDING, warnings.catch_warnings(record=True, action="always") as caught:
        yield notices
    for each in caught:
        kind = each.category
        notice = Notice(
            str(each.message), kind.__module__, kind.__name__, each.filename, each.lineno
        )
        if notice not in notices:
            notices.append(notice)


def reissue(notices: Iterable[Notice]) -> None:
    """Issue each distinct warning once, under the user's own filters."""
    for notice in dict.fromkeys(notices):
        kind = getattr(sys.modules.get(notice.module), notice.category, None)
        category = kind if isinstance(kind, type) and issubclass(kind, Warning) else UserWarning
        warnings.warn_explicit(notice.message, category, notice.filename, notice.lineno)
