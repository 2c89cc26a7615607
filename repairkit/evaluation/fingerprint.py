"""A digest of a rule's parameters and code, with all the user's code and data that it names."""

import dis
import hashlib
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

_LIBRARY_FOLDERS = (
    sysconfig.get_path("stdlib"),
    site.getusersitepackages(),
    *site.getsitepackages(),
)
#: Packages whose behaviour the versions in a cache key settle.
_VERSIONED = frozenset({"repairkit", "numpy", "scipy", "sklearn", *sys.stdlib_module_names})
#: What Python, pickle and notebooks note on a class, and that says nothing about its behaviour.
_BOOKKEEPING = frozenset(
    {"__dict__", "__weakref__", "__slotnames__", "__annotations__", "_abc_impl"}
    | {"__firstlineno__", "__static_attributes__"}
)
_DEEPEST = 120


class Fingerprint:
    """Walks a value and all that it refers to.

    It reads the bytecode that is loaded and not the source on disk, so it also works in a
    notebook. Code of installed packages counts by its name and version.

    Attributes
    ----------
    digest : str
        The same in every process for the same code, parameters and data.
    user_modules : set of str
        The modules met that are not installed packages.
    is_self_contained : bool
        Whether all the code met is ours or that of our dependencies.
    """

    def __init__(self, value: Any) -> None:
        self.user_modules: set[str] = set()
        self.is_self_contained = True
        self._hash = hashlib.sha256()
        # Holding each object keeps its id from being reused.
        self._seen: dict[int, tuple[int, Any]] = {}
        self._add(value, 0)
        self.digest = self._hash.hexdigest()

    def _add(self, value: Any, depth: int) -> None:
        kind = type(value)
        if value is None or kind in (bool, int, float, complex, str):
            self._hash.update(f"{value!a};".encode())
        elif kind is bytes:
            self._hash.update(b"%d:%b" % (len(value), value))
        elif id(value) in self._seen:
            self._hash.update(b"@%d;" % self._seen[id(value)][0])
        else:
            if kind not in (tuple, frozenset):
                self._seen[id(value)] = len(self._seen), value
            self._hash.update(f"{kind.__name__}(".encode())
            for part in self._parts(value) if depth < _DEEPEST else ():
                self._add(part, depth + 1)
            self._hash.update(b")")

    def _parts(self, value: Any) -> Any:
        if type(value) in (tuple, list):
            return value
        if type(value) in (set, frozenset):
            return sorted(value, key=repr)
        if type(value) is dict:
            return list(value.items())
        if isinstance(value, CodeType):
            return value.co_code, value.co_consts, value.co_names, value.co_varnames
        if isinstance(value, FunctionType):
            return self._function_parts(value)
        if isinstance(value, type):
            return self._class_parts(value)
        if isinstance(value, ModuleType):
            return value.__name__, self._version(value.__name__)
        if isinstance(value, property):
            return (value.fget,)
        if isinstance(value, cached_property):
            return (value.func,)
        if isinstance(value, np.random.RandomState | np.random.Generator):
            # A frozen scipy distribution holds the global one, which differs in every process.
            return ()
        return _object_parts(value)

    def _function_parts(self, function: FunctionType) -> Iterator[Any]:
        version = self._version(function.__globals__.get("__name__", ""))
        yield from (function.__qualname__, version, function.__defaults__, function.__kwdefaults__)
        captured = []
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # The variable has no value yet.
                captured.append(cell.cell_contents)
        yield from captured
        if version is None:
            yield from (function.__code__, vars(function))
            yield from self._named_values(function, captured)

    def _named_values(self, function: FunctionType, captured: list[Any]) -> list[Any]:
        """Return the globals that a function reads, and what it may read in the user's modules."""
        reads = dict.fromkeys(_reads(function.__code__))
        scope = function.__globals__
        found = [scope[name] for name, is_global in reads if is_global and name in scope]
        namespaces = self._namespaces(found + captured)
        # The list grows, so that package.module.helper is followed to its end.
        for namespace in namespaces:
            members = [namespace[name] for name, _ in reads if name in namespace]
            known = set(map(id, namespaces))
            namespaces += [each for each in self._namespaces(members) if id(each) not in known]
            found += members
        return found

    def _namespaces(self, values: list[Any]) -> list[dict[str, Any]]:
        modules = (value for value in values if isinstance(value, ModuleType))
        return [vars(module) for module in modules if self._version(module.__name__) is None]

    def _class_parts(self, kind: type) -> Iterator[Any]:
        version = self._version(kind.__module__)
        yield from (kind.__qualname__, version, kind.__bases__)
        for name, member in sorted(vars(kind).items()):
            if version is None:
                if name not in _BOOKKEEPING:
                    yield name, member
            elif kind.__module__.startswith("repairkit.") and _is_patch(member):
                yield name, member

    def _version(self, module_name: str) -> str | None:
        """Return an installed module's name and version, or None for the user's own code."""
        package = module_name.partition(".")[0]
        if not _is_installed(module_name):
            self.is_self_contained = False
            self.user_modules.add(module_name)
            return None
        if package in _VERSIONED:
            return module_name
        self.is_self_contained = False
        return f"{module_name} {getattr(sys.modules.get(package), '__version__', '')}"


def _is_installed(module_name: str) -> bool:
    package = module_name.partition(".")[0]
    file = getattr(sys.modules.get(module_name) or sys.modules.get(package), "__file__", None)
    if package == "repairkit" or file is None:
        return package in _VERSIONED
    return package != "__main__" and str(file).startswith(_LIBRARY_FOLDERS)


def _is_patch(member: Any) -> bool:
    """Return whether a member of one of our classes is a function that the user put there."""
    return isinstance(member, FunctionType) and not _is_installed(member.__module__ or "")


def _reads(code: CodeType) -> Iterator[tuple[str, bool]]:
    """Yield each name, and whether it is a global: ``evidence.k`` is not a notebook's ``k``."""
    for step in dis.get_instructions(code):
        if step.opcode in dis.hasname:
            yield step.argval, step.opname in ("LOAD_GLOBAL", "LOAD_NAME")
        elif isinstance(step.argval, CodeType):
            yield from _reads(step.argval)


def _object_parts(value: Any) -> list[Any]:
    """Return an object's class, what it wraps, and the state that pickle would keep."""
    parts: list[Any] = [type(value)]
    try:
        parts.append(getattr(value, "__wrapped__", None))
        reduced = value.__reduce_ex__(4)
    except Exception:
        # Such as a lock or a connection. What it does to a rule is left to the probes.
        return [*parts, list(value.items()) if isinstance(value, Mapping) else None]
    if isinstance(reduced, str):
        return [*parts, reduced]
    return parts + [list(part) if isinstance(part, Iterator) else part for part in reduced]
