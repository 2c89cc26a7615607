"""Files that are whole or absent, and the versions that they record."""

import os
import platform
import uuid
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path


def write_atomically(path: Path, texts: Iterable[str], *, durable: bool = False) -> None:
    """Write under another name and then rename, so that no reader sees half a file."""
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("w", encoding="utf-8") as file:
            file.writelines(texts)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise


def versions() -> dict[str, str]:
    """Return the versions of Python and of the packages that figures depend on."""
    names = ("repairkit", "numpy", "scipy", "sklearn")
    packages = {name: import_module(name).__version__ for name in names}
    return packages | {"python": platform.python_version()}
