"""Which modules belong to installed packages, and which are the user's own code."""

import os
import site
import sys
import sysconfig
from functools import cache
from pathlib import Path

#: Packages that figures depend on. They count as installed wherever they are kept.
CORE_PACKAGES = ("repairkit", "numpy", "scipy", "sklearn")
_LIBRARY_FOLDERS = (
    sysconfig.get_path("stdlib"),
    site.getusersitepackages(),
    *site.getsitepackages(),
)


def is_installed(module_name: str) -> bool:
    """Return whether a module is part of Python or of a package, and so is not being edited."""
    package = module_name.partition(".")[0]
    if package in (*CORE_PACKAGES, "__main__"):
        return package != "__main__"
    file = getattr(sys.modules.get(module_name) or sys.modules.get(package), "__file__", None)
    if not isinstance(file, str):
        return package in sys.stdlib_module_names
    folder = file.rpartition(os.sep + package)[0]
    return file.startswith(_LIBRARY_FOLDERS) or package in _packages_installed_in(folder)


@cache
def _packages_installed_in(folder: str) -> set[str]:
    """Return what an installer copied to a folder, such as one on PYTHONPATH."""
    records = (file.read_text("utf-8") for file in Path(folder).glob("*.dist-info/RECORD"))
    paths = (line.partition(",")[0] for record in records for line in record.splitlines())
    return {path.partition("/")[0].removesuffix(".py") for path in paths}
