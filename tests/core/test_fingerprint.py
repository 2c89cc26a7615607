import sys
import threading
from functools import lru_cache, partial
from types import ModuleType

import numpy as np
import pytest
from scipy import stats
from sklearn.base import clone

from repairkit.fingerprint import Fingerprint
from repairkit.installed import is_installed
from repairkit.learners import FunctionLearner
from repairkit.model.figures import COMMON_FIGURES
from repairkit.policies import RawRows


def closing_over(value):
    return lambda evidence: value


def in_a_module(value):
    module = ModuleType("helpers")
    module.inner = ModuleType("helpers.inner")
    module.inner.helper = closing_over(value)
    return lambda evidence: module.inner.helper(evidence)


@pytest.mark.parametrize(
    "wrap",
    [
        closing_over,
        in_a_module,
        lambda value: lambda evidence, at=value: at,
        lambda value: partial(max, value),
        lambda value: lru_cache(closing_over(value)),
        lambda value: np.vectorize(closing_over(value)),
        lambda value: closing_over({"a": [np.full(3, value)], "lock": threading.Lock()}),
        lambda value: type("A", (), {"at": property(closing_over(value))}),
        lambda value: type("A", (), {"at": staticmethod(closing_over(value))}),
        lambda value: type("A", (type("B", (), {"at": value}),), {})(),
        lambda value: FunctionLearner(closing_over(value)).repair,
        lambda value: np.random.default_rng(int(value)),
        lambda value: clone(RawRows(stats.t(value))),
        stats.t,
    ],
)
def test_a_fingerprint_follows_what_a_rule_holds(wrap):
    five, six = Fingerprint(wrap(5.0)).digest, Fingerprint(wrap(6.0)).digest
    np.random.random()  # noqa: NPY002
    assert five == Fingerprint(wrap(5.0)).digest != six


def test_objects_that_cannot_be_read_share_a_digest_but_not_a_key():
    one, other = threading.Lock(), threading.Lock()
    assert Fingerprint([one]).digest == Fingerprint([other]).digest
    assert Fingerprint([one]).key == Fingerprint([one]).key != Fingerprint([other]).key


def test_a_package_is_installed_wherever_an_installer_put_it(tmp_path, monkeypatch):
    (tmp_path / "theirs-1.0.dist-info").mkdir()
    (tmp_path / "theirs-1.0.dist-info" / "RECORD").write_text("theirs/core.py,,\n")
    expected = {"theirs.core": True, "numpy.core": True, "mine.core": False, "colorsys": False}
    for name in expected:
        module = ModuleType(name)
        module.__file__ = f"{tmp_path.joinpath(*name.split('.'))}.py"
        monkeypatch.setitem(sys.modules, name, module)
    assert {name: is_installed(name) for name in expected} == expected


def test_the_lambdas_of_an_installed_module_are_told_apart():
    digests = {Fingerprint(figure.loss).digest for figure in COMMON_FIGURES}
    assert len(digests) == len(COMMON_FIGURES)
