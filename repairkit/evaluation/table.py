"""The plain data behind `Results`, and its DataFrame."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.base import BaseEstimator

from repairkit.evaluation.grid import SCENARIO_KEYS, is_part_key
from repairkit.evaluation.outcome import Outcome
from repairkit.evaluation.plan import Plan
from repairkit.evaluation.settings import identity
from repairkit.fingerprint import Fingerprint
from repairkit.learners.allowance import allowance_holders
from repairkit.model.scenario import Scenario
from repairkit.model.targets import STRENGTH_TARGETS

RATIO = "learning_ratio"
_FIXED_COLUMNS = (
    "pipeline",
    "target",
    "status",
    RATIO,
    f"{RATIO}_se",
    "in_bounds",
    "draws",
    "error",
)
#: A metric also appears beside these, in comparisons and rankings.
_DERIVED_COLUMNS = {"baseline", "difference", "ratio", "same_target", "note"}
_DERIVED_COLUMNS |= {"contest", "rank", "feasible", "row", "estimator"}


class Record(NamedTuple):
    """One row, with nothing in it but numbers, text and the scenario.

    ``values`` has the keys that apply to the row. Rows with equal ``learner`` have the same
    learner under the same policy, and ``power`` is None unless the target has one.
    """

    name: str
    values: dict[str, Any]
    scenario: Scenario
    eta: float | None
    target: str
    power: float | None
    learner: int
    outcome: Outcome

    @property
    def params(self) -> dict[str, Any]:
        """The values that configure the pipeline."""
        return {key: value for key, value in self.values.items() if is_part_key(key)}


@dataclass(frozen=True)
class Table:
    """The grid keys, the names of the figures, and one record for each row."""

    keys: list[str]
    figures: tuple[str, ...]
    records: list[Record]

    def key_columns(self, records: Sequence[Record]) -> dict[str, Any]:
        """Return the pipeline's name and the grid keys of some rows."""
        keys = {key: column([row.values.get(key, np.nan) for row in records]) for key in self.keys}
        return {"pipeline": [row.name for row in records], **keys}

    def figure(self, name: str) -> tuple[Any, Any]:
        """Return a figure and its standard error in every row, with NaN where there is none."""
        at = 2 * self.figures.index(name)
        pairs = np.full((len(self.records), 2), np.nan)
        for pair, row in zip(pairs, self.records, strict=True):
            if row.outcome.figures is not None:
                pair[:] = row.outcome.figures[at : at + 2]
        return pairs[:, 0], pairs[:, 1]

    def to_frame(self) -> pd.DataFrame:
        """Return the tidy table."""
        records = self.records
        columns = self.key_columns(records)
        columns["target"] = [row.target for row in records]
        columns["status"] = [row.outcome.status for row in records]
        for name in self.figures:
            columns[name], columns[f"{name}_se"] = self.figure(name)
        if any(row.eta for row in records):
            eta = columns["eta"] = np.array([row.eta or np.nan for row in records])
            columns[RATIO] = columns["learning_mse"] / eta
            columns[f"{RATIO}_se"] = columns["learning_mse_se"] / eta
        columns["in_bounds"] = [row.scenario.in_bounds for row in records]
        columns["draws"] = [row.outcome.draws for row in records]
        columns["error"] = pd.Series([row.outcome.error for row in records], dtype=object)
        return pd.DataFrame(columns)


def check_column_names(keys: Sequence[str], figures: Sequence[str]) -> None:
    """Refuse a metric or a grid key whose column would hide another."""
    names = [*_FIXED_COLUMNS, *{*keys, *SCENARIO_KEYS, "eta"}, *figures]
    names += [f"{name}_se" for name in figures]
    names += _DERIVED_COLUMNS.intersection(figures)
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise ValueError(
            f"Each metric and grid key needs a column of its own; got {twice!r}, which is taken."
        )


def column(values: list[Any]) -> Any:
    """Return a column that holds every value exactly: counts past int64 stay Python integers."""
    is_whole = all(type(value) is int for value in values)
    limit = 2**63 if is_whole else 2**53
    as_given = any(at is None or (type(at) is int and abs(at) >= limit) for at in values)
    if not as_given and all(type(value) in (int, float) for value in values):
        # pandas takes an array several times faster than a Series, which it must align.
        return np.array(values)
    return pd.Series(values, dtype=object if as_given else None)


def tabulate(plan: Plan, outcomes: Sequence[Outcome], figures: tuple[str, ...]) -> Table:
    """Describe each row of a plan in plain values."""
    learners: dict[Hashable, int] = {}
    traits = []
    for pipeline in plan.pipelines:
        assessor = pipeline.part("assessor")
        # Each pipeline has its own clone of a parameter such as a distribution or a partial.
        rules = identity((pipeline.learner, pipeline.policy), lambda at: Fingerprint(at).digest)
        power = _float(assessor.power) if assessor.target in STRENGTH_TARGETS else None
        learner = learners.setdefault(rules, len(learners))
        traits.append((_own_allowance(pipeline.learner), str(assessor.target), power, learner))
    labels = _Labels()
    records = []
    for name, cell, params, job in plan.rows:
        position, scenario = plan.jobs[job]
        given = cell | params
        given.update({key: getattr(scenario, key) for key in SCENARIO_KEYS if key in plan.keys})
        values = {key: labels.of(key, value) for key, value in given.items()}
        own_eta, target, power, learner = traits[position]
        eta = cell.get("eta", own_eta)
        records.append(Record(name, values, scenario, eta, target, power, learner, outcomes[job]))
    return Table(plan.keys, figures, records)


class _Labels:
    """Turns an object into one line of text, with a number on those that read alike."""

    def __init__(self) -> None:
        self._texts: dict[Hashable, str] = {}
        self._uses: dict[tuple[str, str], int] = {}

    def of(self, key: str, value: Any) -> Any:
        if value is None or type(value) in (int, float, bool, str):
            return value
        known = key, identity(value)
        if known not in self._texts:
            text = _describe(value)
            uses = self._uses[key, text] = self._uses.get((key, text), 0) + 1
            self._texts[known] = text if uses == 1 else f"{text} #{uses}"
        return self._texts[known]


def _describe(value: Any) -> str:
    text = str(getattr(value, "__name__", None) or repr(value))
    for each in value.get_params().values() if isinstance(value, BaseEstimator) else [value]:
        # All frozen scipy distributions print alike, and their class is not public.
        if isinstance(getattr(each, "dist", None), stats.rv_continuous | stats.rv_discrete):
            arguments = [*map(str, each.args), *(f"{key}={at}" for key, at in each.kwds.items())]
            text = text.replace(repr(each), f"{each.dist.name}({', '.join(arguments)})")
    return re.sub(r"\s+", " ", re.sub(r" at 0x[0-9a-fA-F]+", "", text))


def _own_allowance(learner: Any) -> float | None:
    etas = {_float(holder.eta) for holder in allowance_holders(learner)}
    return etas.pop() if len(etas) == 1 else None


def _float(value: Any) -> float | None:
    """Return a parameter if it is a positive number. The cell itself reports any other."""
    is_number = isinstance(value, int | float | np.integer | np.floating)
    return float(value) if is_number and 0 < value < np.inf else None
