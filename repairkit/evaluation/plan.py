"""The rows of the table, and the distinct jobs that fill them."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, NamedTuple

from repairkit.evaluation.grid import SCENARIO_KEYS, Cell, is_part_key, unknown_key
from repairkit.evaluation.settings import configure, identity
from repairkit.learners.allowance import allowance_holders
from repairkit.model.scenario import Scenario
from repairkit.pipeline import RepairPipeline
from repairkit.validation import check_type


class Job(NamedTuple):
    """One risk to compute: a scenario, and a position in `Plan.pipelines`."""

    pipeline: int
    scenario: Scenario


class Row(NamedTuple):
    """One row of the table: a cell, the pipeline parameters taken from it, and a job's position."""

    name: str
    cell: Cell
    params: dict[str, Any]
    job: int


class Plan(NamedTuple):
    """All that a run will do. Rows that differ in nothing that a pipeline sees share a job."""

    keys: list[str]
    pipelines: list[RepairPipeline]
    jobs: list[Job]
    rows: list[Row]


def make_plan(pipelines: Mapping[str, RepairPipeline], cells: Iterable[Cell]) -> Plan:
    """Cross the pipelines with the cells, and refuse a bad one before any work is done."""
    _check_pipelines(pipelines)
    keys: dict[str, Any] = {}
    settings = _Settings(pipelines)
    jobs: dict[Job, int] = {}
    rows: dict[str, dict[Hashable, Row]] = {name: {} for name in pipelines}
    for cell in cells:
        keys.update(cell)
        params = {key: cell.pop(key) for key in tuple(cell) if is_part_key(key)}
        scenario = Scenario(**{key: cell[key] for key in SCENARIO_KEYS if key in cell})
        others = frozenset((key, identity(cell[key])) for key in cell if key not in SCENARIO_KEYS)
        for name, position, taken in settings.of(params, cell.get("eta")):
            job = jobs.setdefault(Job(position, scenario), len(jobs))
            rows[name].setdefault((job, others), Row(name, cell, taken, job))
    for key in keys:
        if key not in settings.taken_keys and is_part_key(key):
            raise unknown_key(
                key, {key for each in settings.configured for key in each.get_params()}
            )
    in_order = [row for named in rows.values() for row in named.values()]
    return Plan(list(keys), settings.configured, list(jobs), in_order)


class _Settings:
    """Configures each pipeline once for each distinct choice of its parameters."""

    def __init__(self, pipelines: Mapping[str, RepairPipeline]) -> None:
        self.pipelines = pipelines
        self.configured: list[RepairPipeline] = []
        self.taken_keys: set[str] = set()
        self._positions: dict[Hashable, int] = {}
        self._choices: dict[Hashable, list[tuple[str, int, dict[str, Any]]]] = {}

    def of(self, params: dict[str, Any], eta: float | None) -> list[tuple[str, int, Any]]:
        """Return each pipeline's name, its position once configured, and what it took."""
        choice = _key(params), eta
        if choice not in self._choices:
            self._choices[choice] = [self._add(name, params, eta) for name in self.pipelines]
        return self._choices[choice]

    def _add(self, name: str, params: dict[str, Any], eta: float | None) -> tuple[str, int, Any]:
        pipeline, taken = configure(self.pipelines[name], params, eta)
        self.taken_keys.update(taken)
        given = eta if eta is not None and allowance_holders(pipeline.learner) else None
        position = self._positions.setdefault((name, _key(taken), given), len(self.configured))
        if position == len(self.configured):
            self.configured.append(pipeline)
        return name, position, taken


def _key(params: dict[str, Any]) -> Hashable:
    return frozenset(map(identity, params.items()))


def _check_pipelines(pipelines: Any) -> None:
    if not (isinstance(pipelines, Mapping) and pipelines):
        raise TypeError(
            f"pipelines must be a dict from names to RepairPipelines, with at least one; "
            f"got {pipelines!r}."
        )
    for name, pipeline in pipelines.items():
        check_type("Each name in pipelines", name, str)
        check_type(f"pipelines[{name!r}]", pipeline, RepairPipeline)
