"""Simulated populations, each with a biased log and a model that was fitted on it.

A population is finite, so a model's true error is an exact mean over it. Experiments are drawn
from it with replacement, and the log's boosted trees are fitted and asked only once.
"""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from repairkit.uplift.encoding import Covariates
from repairkit.uplift.log_model import LogModel

COLUMNS, PEOPLE, LOG_ROWS = 10, 6_000, 30_000
NOISE = 1.5
#: These outcomes have lognormal noise, whose scale grows with x0 at this rate.
NOISE_GROWTH = {"skewed": 0.3, "long tail": 0.8}


def effect(x):
    return 1 + x[0] + x[2] * np.maximum(x[1], 0)


def level(x):
    return 2 * np.sin(x[0] + x[3]) + x[4] ** 2 + x[1]


@dataclass(frozen=True, eq=False)
class World:
    """``bias`` is added to the log's effect. ``selection`` is how far a hidden cause picks arms."""

    name: str
    bias: Callable = lambda x: 0
    selection: Callable = lambda x: 0
    outcome: str = "normal"
    chance: Callable = lambda x: 0.5
    clusters: int = 0
    is_right: bool = False

    def mean(self, x, treated, bias=0):
        index = level(x) + (treated - 0.5) * (effect(x) + bias)
        return expit(0.6 * index - 1.5) if self.outcome == "binary" else index

    def draw_outcome(self, x, mean, noise, rng):
        if self.outcome == "binary":
            return 1.0 * (rng.random(len(mean)) < mean)
        if self.outcome in NOISE_GROWTH:
            noise = (np.exp(noise) - np.exp(0.5)) / np.sqrt(np.e * (np.e - 1))
            noise *= np.exp(NOISE_GROWTH[self.outcome] * x[0])
        return mean + NOISE * noise

    @cached_property
    def people(self):
        return np.random.default_rng(0).standard_normal((PEOPLE, COLUMNS))

    @cached_property
    def truth(self):
        return self.mean(self.people.T, 1) - self.mean(self.people.T, 0)

    @cached_property
    def log(self):
        rng = np.random.default_rng(zlib.crc32(self.name.encode()))
        x, hidden = rng.standard_normal((COLUMNS, LOG_ROWS)), rng.standard_normal(LOG_ROWS)
        treated = 1.0 * (rng.random(LOG_ROWS) < expit(self.selection(x) * hidden))
        y = self.draw_outcome(x, self.mean(x, treated, self.bias(x)), hidden, rng)
        return RememberedLog((x.T, y, treated), self.people)

    @property
    def old(self):
        """The old model's effect for each person: the difference of the log's two models."""
        return self.truth if self.is_right else self.log.answers[1]

    @property
    def cost(self):
        return float(np.median(self.truth))

    def error(self, effects):
        return np.mean((effects - self.truth) ** 2)

    def experiment(self, rows, rng):
        """Return who was drawn, and the arguments of `ModelRepair.fit`."""
        who = rng.integers(PEOPLE, size=rows)
        x, noise = self.people[who].T, rng.standard_normal(rows)
        chance, cluster = np.broadcast_to(self.chance(x), rows), None
        lots = rng.random(rows)
        if self.clusters:
            cluster = np.arange(rows) % self.clusters
            lots = rng.permutation(np.linspace(0, 1, self.clusters))[cluster]
            noise = np.sqrt(0.9) * noise + np.sqrt(0.1) * rng.standard_normal(rows)[cluster]
        treated = 1.0 * (lots < chance)
        y = self.draw_outcome(x, self.mean(x, treated), noise, rng)
        return who, {"y": y, "treatment": treated, "propensity": chance, "cluster": cluster}


class RememberedLog(LogModel):
    """Looks up what the log's trees said of each person, by the person's first column."""

    def __init__(self, log, people):
        super().__init__(log, treated=None, seed=0)
        self.answers = super().predict(Covariates(people, "new"))
        self.order = np.argsort(people[:, 0])
        self.keys = people[self.order, 0]

    def predict(self, covariates):
        places = np.searchsorted(self.keys, covariates.reader.read("x0").values)
        return self.answers[:, self.order[places]]

    def require_separate(self, covariates, experiment):
        pass

    def unreached(self, covariates):
        return []


SUITE = [
    World("no bias"),
    World("1", lambda x: 1),
    World("0.7 effect", lambda x: 0.7 * effect(x)),
    World("0.5 + 0.8 x5", lambda x: 0.5 + 0.8 * x[5]),
    World("0.3 sum x", lambda x: 0.3 * x.sum(axis=0)),
    World("0.4 level", lambda x: 0.4 * level(x)),
    World("1.2 cos 1.5 x5", lambda x: 1.2 * np.cos(1.5 * x[5])),
]
#: The default was designed on the suite and on these.
TUNING = [
    World("0.8 x6 x7", lambda x: 0.8 * x[6] * x[7]),
    World("step in x3", lambda x: 1.5 * (x[3] > 0.5)),
    World("misses x0", lambda x: -x[0]),
    World("three columns", lambda x: 0.6 * x[3] - 0.6 * x[6] + 0.5 * np.abs(x[8])),
    World("misses the product", lambda x: -x[2] * np.maximum(x[1], 0)),
]
#: The prior was fixed before these, but the cut of a doubtful change was set on some of them.
VARIED = [
    World("kink and sign", lambda x: 0.8 * np.abs(x[7]) - 0.6 * np.sign(x[2])),
    World(
        "oblique wave, 20% treated",
        lambda x: 1.2 * np.sin(x[3] + x[6] + x[9]),
        chance=lambda x: 0.2,
    ),
    World("subgroup, skewed", lambda x: 2.0 * ((x[0] > 0) & (x[9] > 0)), outcome="skewed"),
    World(
        "hidden cause, skewed, 25% treated",
        selection=lambda x: 1 + np.tanh(x[6]),
        outcome="skewed",
        chance=lambda x: 0.25,
    ),
    World("saturating, binary", lambda x: 1 + np.tanh(2 * x[8]), outcome="binary"),
    World(
        "wrong sign, binary, 30% treated",
        lambda x: -1.5 * effect(x),
        outcome="binary",
        chance=lambda x: 0.3,
    ),
    World(
        "damped, chances vary",
        lambda x: 0.4 * x[4] ** 2 - 0.5 * effect(x),
        chance=lambda x: 0.15 + 0.7 * expit(2 * x[1]),
    ),
    World("x0 x8 - 0.7, 30 clusters", lambda x: 0.6 * x[0] * x[8] - 0.7, clusters=30),
    World("1.5 - 0.4 effect, long tail", lambda x: 1.5 - 0.4 * effect(x), outcome="long tail"),
]
#: These were written down after the whole default was fixed. Most are weak, which is the hard case.
FRESH = [
    World("0.3 - 0.3 x9", lambda x: 0.3 - 0.3 * x[9]),
    World("bump in x2, 75% treated", lambda x: np.exp(-(x[2] ** 2)), chance=lambda x: 0.75),
    World("larger of x5 and x7, binary", lambda x: np.maximum(x[5], x[7]), outcome="binary"),
    World("1.2 x6 - 0.8, long tail", lambda x: 1.2 * x[6] - 0.8, outcome="long tail"),
    World(
        "sign of x4, skewed, 30 clusters", lambda x: np.sign(x[4]), outcome="skewed", clusters=30
    ),
]
ALREADY_RIGHT = [
    World("right", is_right=True),
    World("right, skewed, 20% treated", outcome="skewed", chance=lambda x: 0.2, is_right=True),
    World("right, binary", outcome="binary", is_right=True),
    World("right, 30 clusters", clusters=30, is_right=True),
]
GROUPS = {
    "suite": SUITE,
    "varied": VARIED,
    "fresh": FRESH,
    "right": ALREADY_RIGHT,
    "tuning": TUNING,
}
