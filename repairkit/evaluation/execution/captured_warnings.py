"""Warnings as plain data, which can leave a worker and be kept in a cache."""

import sys
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from traceback import walk_stack
from typing import Any, NamedTuple

#: Warning filters belong to the whole process, so threads must take turns to capture.
_CAPTURING = threading.RLock()


class CapturedWarning(NamedTuple):
    """A warning's text, where its category is defined, and where it was raised."""

    message: str
    category_module: str
    category: str
    filename: str
    lineno: int
    module: str


@contextmanager
def capturing() -> Iterator[dict[CapturedWarning, None]]:
    """Hold back every warning, and keep each distinct one as a key of the dict."""
    captured: dict[CapturedWarning, None] = {}

    def keep(message: Any, kind: type[Warning], filename: str, lineno: int, *_: Any) -> None:
        # Filters match on the module's name, which Python does not pass on.
        frames = (frame for frame, _ in walk_stack(None) if frame.f_code.co_filename == filename)
        module = next((frame.f_globals.get("__name__") for frame in frames), None) or filename
        category = kind.__module__, kind.__name__
        captured[CapturedWarning(str(message), *category, filename, lineno, module)] = None

    with _CAPTURING, warnings.catch_warnings(action="always"):
        vars(warnings)["showwarning"] = keep
        yield captured


def reissue(captured: Iterable[CapturedWarning]) -> None:
    """Issue each distinct warning once, under the user's own filters."""
    for each in dict.fromkeys(captured):
        kind = getattr(sys.modules.get(each.category_module), each.category, None)
        category = kind if isinstance(kind, type) and issubclass(kind, Warning) else UserWarning
        warnings.warn_explicit(each.message, category, each.filename, each.lineno, each.module)
