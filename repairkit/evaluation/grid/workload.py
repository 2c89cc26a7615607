"""The rows of the table, and the distinct jobs that fill them."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from sklearn.base import clone

from repairkit.evaluation.grid.cells import Cell
from repairkit.evaluation.grid.keys import GridKeys, is_pipeline_key
from repairkit.evaluation.grid.labels import Label, Labels
from repairkit.evaluation.grid.situation import Situation
from repairkit.fingerprint import Fingerprint
from repairkit.learners.allowance import allowance_holders, give_allowance
from repairkit.pipeline import RepairPipeline


class Job(NamedTuple):
    """One risk to compute, as positions among a workload's pipelines and situations."""

    pipeline: int
    situation: int


class Row(NamedTuple):
    """A pipeline's name, the labels of the grid keys that apply to it, and its job."""

    name: str
    values: dict[str, Label]
    job: Job


class Workload:
    """All that a run will do. Building it refuses a bad cell before any work is done.

    Attributes
    ----------
    keys : list of str
        The grid's keys, in the user's order.
    pipelines, situations : list
        Each distinct configured pipeline, and each distinct scenario with its prior.
    rows, jobs : list of Row, list of Job
        Rows that differ in nothing that a pipeline sees share a job.
    """

    def __init__(
        self, pipelines: Mapping[str, RepairPipeline], cells: Iterable[Cell], grid_keys: GridKeys
    ) -> None:
        cells, labels = list(cells), Labels()
        self.keys = list(dict.fromkeys(key for cell in cells for key in cell))
        self.pipelines: list[RepairPipeline] = []
        self._positions: dict[Hashable, int] = {}
        fields = [key for key in self.keys if key in grid_keys.fields]
        pipeline_keys = set(filter(is_pipeline_key, self.keys))
        situations: dict[Hashable, tuple[int, Situation]] = {}
        settings: dict[Hashable, list[tuple[str, int, set[str]]]] = {}
        rows: dict[str, dict[Hashable, Row]] = {name: {} for name in pipelines}
        for cell in cells:
            situation = Situation.of(cell, grid_keys)
            given = cell | situation.values(fields)
            values = {key: labels.of(key, value) for key, value in given.items()}
            state = tuple(values[key] for key in fields)
            at, _ = situations.setdefault(state, (len(situations), situation))
            choice = _exact_key(values, [*pipeline_keys, "eta"])
            if choice not in settings:
                settings[choice] = [self._add(*each, cell, values) for each in pipelines.items()]
            for name, position, ignored in settings[choice]:
                own = {key: values[key] for key in values if key not in ignored}
                row = Row(name, own if ignored else values, Job(position, at))
                rows[name].setdefault((row.job, frozenset(own.items())), row)
        self.situations = [situation for _, situation in situations.values()]
        self.rows = [row for named in rows.values() for row in named.values()]
        self.jobs = list(dict.fromkeys(row.job for row in self.rows))
        for key in pipeline_keys:
            if not any(key in row.values for row in self.rows):
                known = {name for each in self.pipelines for name in each.get_params()}
                raise grid_keys.unknown(key, known)

    def _add(
        self, name: str, given: RepairPipeline, cell: Cell, values: dict[str, Label]
    ) -> tuple[str, int, set[str]]:
        """Configure a pipeline for a cell. Return its name, its position and the keys it lacks."""
        params = {key: value for key, value in cell.items() if is_pipeline_key(key)}
        pipeline, taken = _configure(given, params, cell.get("eta"))
        setting = name, _exact_key(values, taken)
        position = self._positions.setdefault(setting, len(self.pipelines))
        if position == len(self.pipelines):
            self.pipelines.append(pipeline)
        return name, position, params.keys() - taken


def _exact_key(values: dict[str, Label], keys: Iterable[str]) -> Hashable:
    """Return a key that tells 1, 1.0 and True apart, since a rule may treat them differently."""
    return frozenset((key, repr(values[key])) for key in keys if key in values)


def _configure(
    given: RepairPipeline, params: dict[str, Any], eta: float | None
) -> tuple[RepairPipeline, list[str]]:
    """Return a clone that has the values of a cell, and the keys that it took."""
    pipeline, taken = clone(given), []
    # A whole part decides which nested parameters there are, so it goes first.
    for key in sorted(params, key=lambda key: key.count("__")):
        if key in pipeline.get_params():
            pipeline.set_params(**{key: clone(params[key], safe=False)})
            taken.append(key)
    learner, *_ = [pipeline.part(name) for name in pipeline.parts]
    if eta is not None and allowance_holders(learner):
        give_allowance(learner, eta)
        # A key such as learner__eta overrides what that learner gets.
        pipeline.set_params(**{key: params[key] for key in taken if key.endswith("__eta")})
        taken.append("eta")
    return pipeline, taken


def number_alike(values: Sequence[object]) -> list[int]:
    """Return a number for each value, which only those with the same fingerprint share."""
    numbers: dict[Hashable, int] = {}
    keys = (Fingerprint(value).key if len(values) > 1 else None for value in values)
    return [numbers.setdefault(key, len(numbers)) for key in keys]
