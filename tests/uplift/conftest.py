from dataclasses import dataclass

import numpy as np
import pytest

from repairkit import ModelRepair


@dataclass
class Trial:
    """An experiment whose true effect is 1 + x0, and a population on which to judge a model."""

    X: np.ndarray
    y: np.ndarray
    t: np.ndarray
    people = np.random.default_rng(99).standard_normal((4000, 4))

    @staticmethod
    def effect(X):
        return 1 + np.asarray(X)[:, 0]

    @staticmethod
    def biased(X):
        X = np.asarray(X)
        return 2 + X[:, 0] + X[:, 2]

    def error(self, predict):
        return np.mean((predict(self.people) - self.effect(self.people)) ** 2)

    def repair(self, model=None, correction=None, **options):
        repair = ModelRepair(model or self.biased, correction)
        return repair.fit(self.X, self.y, treatment=self.t, **options)


@pytest.fixture
def draw():
    def trial(rows=600, seed=0, chance=0.5, noise=1.0):
        rng = np.random.default_rng(seed)
        X, t = rng.standard_normal((rows, 4)), 1 * (rng.random(rows) < chance)
        return Trial(X, X[:, 1] + t * Trial.effect(X) + noise * rng.standard_normal(rows), t)

    return trial


@pytest.fixture
def trial(draw):
    return draw()
