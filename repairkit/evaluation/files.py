"""Files that are whole or absent, and the versions that they record."""

import os
import platform
import shutil
import sys
import uuid
from collections.abc import Iterable
from pathlib import Path

from repairkit.installed import CORE_PACKAGES


def write_atomically(path: Path, texts: Iterable[str], *, durable: bool = False) -> None:
    """Write under another name and then rename, so that no reader sees half a file.

    As with an ordinary write, a link is followed and a file keeps its permissions.
    """
    path = path.resolve()
    if path.exists() and not path.is_file():
        raise OSError(f"{str(path)!r} is not a regular file, so it is not replaced.")
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        if path.exists():
            draft.touch(0o600)
            shutil.copymode(path, draft)
        with draft.open("w", encoding="utf-8") as file:
            file.writelines(texts)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def versions() -> dict[str, str]:
    """Return the versions of Python and of the packages that figures depend on."""
    packages = {name: sys.modules[name].__version__ for name in CORE_PACKAGES}
    return packages | {"python": platform.python_version()}
