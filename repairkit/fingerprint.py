"""The one answer to "is this the same rule?": a digest of parameters, code and data."""

import dis
import hashlib
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property, lru_cache
from types import CodeType, FunctionType, ModuleType
from typing import Any

from repairkit.installed import CORE_PACKAGES, is_installed

#: Attributes that say nothing about behaviour: what Python, pickle, notebooks and scikit-learn note
#: on a class, and the global random state that every frozen scipy distribution holds.
_IGNORED = frozenset(
    {"__dict__", "__weakref__", "__slotnames__", "__annotations__", "_abc_impl"}
    | {"__firstlineno__", "__static_attributes__", "_random_state"}
    | {"set_fit_request", "set_predict_request"}
)
#: Keeps the walk well inside Python's limit on recursion.
_MAX_DEPTH = 120


class Fingerprint:
    """Walks a value and all that it refers to, with the globals and helpers that its code names.

    It reads the bytecode that is loaded and not the source on disk, so it also works in a
    notebook. What an installed package's code names counts by that package's version.

    Attributes
    ----------
    digest : str
        The same in every process for the same code, parameters and data.
    key : hashable
        For comparisons within one process. Unlike the digest, it tells apart objects that cannot
        be read, such as two open files.
    user_modules : set of str
        The modules met that are not installed packages.
    other_packages : set of str
        The installed packages met, but for ours, our core dependencies and Python's own.
    """

    def __init__(self, value: object) -> None:
        self.user_modules: set[str] = set()
        self.other_packages: set[str] = set()
        self._hash = hashlib.sha256()
        # Holding each object keeps its id from being reused.
        self._seen: dict[int, tuple[int, object]] = {}
        self._unread: list[int] = []
        self._add(value, 0)
        self.digest = self._hash.hexdigest()
        self.key = self.digest, *self._unread

    @property
    def is_self_contained(self) -> bool:
        """Whether no code was met that may read what the walk cannot see, such as a data file."""
        return not (self.user_modules or self.other_packages)

    @property
    def reached(self) -> list[object]:
        """The objects that the walk met, but for numbers, text and tuples."""
        return [value for _, value in self._seen.values()]

    def _add(self, value: Any, depth: int) -> None:
        kind = type(value)
        if value is None or kind in (bool, int, float, complex, str):
            self._hash.update(f"{value!a};".encode())
        elif kind is bytes:
            self._hash.update(b"%d:%b" % (len(value), value))
        elif id(value) in self._seen:
            self._hash.update(b"@%d;" % self._seen[id(value)][0])
        elif depth > _MAX_DEPTH:
            self._unread.append(id(value))
        else:
            if kind not in (tuple, frozenset):
                self._seen[id(value)] = len(self._seen), value
            self._hash.update(f"{kind.__name__}(".encode())
            for part in self._parts(value):
                self._add(part, depth + 1)
            self._hash.update(b")")

    def _parts(self, value: Any) -> Iterable[object]:
        if type(value) in (tuple, list, set, frozenset):
            return value if isinstance(value, tuple | list) else sorted(value, key=repr)
        if type(value) is dict:
            return [item for item in value.items() if item[0] not in _IGNORED]
        if isinstance(value, CodeType):
            return value.co_code, value.co_consts, value.co_names, value.co_varnames
        if isinstance(value, FunctionType):
            return self._function_parts(value)
        if isinstance(value, type):
            return self._class_parts(value)
        if isinstance(value, ModuleType):
            return value.__name__, self._version(value.__name__)
        if isinstance(value, property | cached_property):
            return [value.fget if isinstance(value, property) else value.func]
        return self._object_parts(value)

    def _function_parts(self, function: FunctionType) -> Iterator[object]:
        version = self._version(function.__globals__.get("__name__", ""))
        named = []
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # The variable has no value yet.
                named.append(cell.cell_contents)
        if version is None:
            yield vars(function)
            reads, scope = _names_read(function.__code__), function.__globals__
            named += [scope[name] for name, is_global in reads if is_global and name in scope]
            followed = set()
            # The list grows, so that package.module.helper is followed to its end.
            for each in named:
                is_new = isinstance(each, ModuleType) and each not in followed
                if is_new and not is_installed(each.__name__):
                    followed.add(each)
                    named += [vars(each)[name] for name, _ in reads if name in vars(each)]
        yield from (function.__qualname__, version, function.__defaults__, function.__kwdefaults__)
        # A name is not enough even in a package, where many functions are called <lambda>.
        yield from (function.__code__, *named)

    def _class_parts(self, kind: type) -> Iterator[object]:
        version = self._version(kind.__module__)
        yield from (kind.__qualname__, version)
        if version is None or "<locals>" in kind.__qualname__:
            yield from (kind.__bases__, dict(sorted(vars(kind).items())))
        elif version.startswith("repairkit."):
            # A user may have replaced a method of one of our classes.
            methods = (each for each in vars(kind).values() if isinstance(each, FunctionType))
            yield kind.__bases__
            yield [each for each in methods if not is_installed(each.__module__ or "")]

    def _object_parts(self, value: Any) -> Iterator[object]:
        """Yield an object's class, what it wraps, and the state that pickle would keep."""
        yield type(value)
        try:
            yield getattr(value, "__wrapped__", None)
            reduced = value.__reduce_ex__(4)
        except Exception:  # Such as a lock, a connection or a read-only view of a dict.
            if not isinstance(value, Mapping | staticmethod | classmethod):
                self._unread.append(id(value))
            reduced = value.items() if isinstance(value, Mapping) else ()
        yield from (list(part) if isinstance(part, Iterator) else part for part in reduced)

    def _version(self, module_name: str) -> str | None:
        """Return an installed module's name and version, or None for the user's own code."""
        package = module_name.partition(".")[0]
        if not is_installed(module_name):
            self.user_modules.add(module_name)
            return None
        if package not in CORE_PACKAGES and package not in sys.stdlib_module_names:
            self.other_packages.add(package)
        return f"{module_name} {getattr(sys.modules.get(package), '__version__', '')}"


@lru_cache(maxsize=1024)
def _names_read(code: CodeType) -> tuple[tuple[str, bool], ...]:
    """Return each name, and whether it is a global: ``evidence.k`` is not a notebook's ``k``."""
    reads: list[tuple[str, bool]] = []
    for step in dis.get_instructions(code):
        if step.opcode in dis.hasname:
            reads.append((step.argval, step.opname in ("LOAD_GLOBAL", "LOAD_NAME")))
        elif isinstance(step.argval, CodeType):
            reads += _names_read(step.argval)
    return tuple(dict.fromkeys(reads))
