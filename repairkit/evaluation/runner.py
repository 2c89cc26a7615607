"""The order of work: restore from the cache, prepare each learner once, and measure in chunks."""

import time
from collections import deque
from collections.abc import Callable, Hashable, Iterator
from typing import NamedTuple

from repairkit.evaluation.cache import Cache
from repairkit.evaluation.measure import Options, Prepared, measure, prepare
from repairkit.evaluation.outcome import NOT_RUN, Outcome
from repairkit.evaluation.parcel import Parcel
from repairkit.evaluation.plan import Plan
from repairkit.evaluation.settings import identity
from repairkit.evaluation.workers import Workers
from repairkit.learners import Learner
from repairkit.model.scenario import Scenario

#: A worker hands back what it has finished after this long, so that a kill loses no more.
_CHUNK_SECONDS = 0.25
_LARGEST_CHUNK = 128
#: Prepared learners are not cached, so after this long their cells are computed before any more.
_PREPARING_SECONDS = 10.0


class _Task(NamedTuple):
    job: int
    pipeline: Parcel
    scenario: Scenario
    prepared: Parcel | None
    cached_probe: str | None


class Runner:
    """Computes the jobs of a plan. ``outcomes`` holds all that is finished, however `run` ends."""

    def __init__(self, plan: Plan, options: Options, workers: Workers, cache: Cache | None) -> None:
        self.outcomes = [NOT_RUN] * len(plan.jobs)
        self._jobs, self._workers, self._cache = plan.jobs, workers, cache
        self._pipelines = [Parcel(each, travels=workers.are_remote) for each in plan.pipelines]
        self._options = Parcel(options, travels=workers.are_remote)
        self._unconfirmed: dict[int, Outcome] = {}
        self._queue: deque[int] = deque()
        self._prepared: dict[int, Parcel] = {}

    def run(self, tick: Callable[[], object]) -> None:
        """Finish every job, and call ``tick`` after each."""
        self._tick = tick
        groups = self._group([job for job in range(len(self._jobs)) if not self._restore(job)])
        while groups or self._queue:
            if self._queue:
                self._workers.run(_measure_chunk, self._chunks(), self._receive_chunk)
            else:
                self._workers.run(_prepare_group, self._wave(groups), self._receive_group)

    def _restore(self, job: int) -> bool:
        outcome = self._cache.read(self._jobs[job]) if self._cache else None
        if outcome is None:
            return False
        if outcome.probe is not None:
            self._unconfirmed[job] = outcome
            return False
        self.outcomes[job] = outcome
        self._tick()
        return True

    def _group(self, jobs: list[int]) -> deque[list[int]]:
        """Return the jobs that share a learner's preparation, in groups, and queue the others."""
        learners = [parcel.value.learner for parcel in self._pipelines]
        identities = {
            position: identity(learner)
            for position, learner in enumerate(learners)
            if len(jobs) > 1 and type(learner).prepare is not Learner.prepare
        }
        groups: dict[Hashable, list[int]] = {}
        for job in jobs:
            position, scenario = self._jobs[job]
            if position in identities:
                budget = scenario.m, scenario.n, scenario.k, scenario.bounds
                groups.setdefault((identities[position], budget), []).append(job)
            else:
                self._queue.append(job)
        self._queue.extend(group[0] for group in groups.values() if len(group) == 1)
        return deque(group for group in groups.values() if len(group) > 1)

    def _wave(self, groups: deque[list[int]]) -> Iterator[tuple[object, ...]]:
        deadline = time.monotonic() + _PREPARING_SECONDS
        while groups and time.monotonic() < deadline:
            group = groups.popleft()
            position, scenario = self._jobs[group[0]]
            yield group, self._pipelines[position], scenario, self._options

    def _receive_group(self, result: tuple[list[int], Parcel | Outcome]) -> None:
        group, prepared = result
        for job in group:
            if isinstance(prepared, Outcome):
                self._finish(job, prepared)
            else:
                self._prepared[job] = prepared
                self._queue.append(job)

    def _chunks(self) -> Iterator[tuple[list[_Task], Parcel]]:
        """Yield chunks that shrink with the queue, so that the workers finish together."""
        while self._queue:
            share = len(self._queue) // (4 * max(self._workers.count, 1))
            size = min(max(share, 1), _LARGEST_CHUNK) if self._workers.are_remote else 1
            yield [self._task(self._queue.popleft()) for _ in range(size)], self._options

    def _task(self, job: int) -> _Task:
        position, scenario = self._jobs[job]
        probe = None
        if self._cache and self._cache.needs_probe(self._jobs[job]):
            probe = self._unconfirmed.get(job, NOT_RUN).probe or ""
        return _Task(job, self._pipelines[position], scenario, self._prepared.get(job), probe)

    def _receive_chunk(self, result: tuple[dict[int, Outcome | None], list[int]]) -> None:
        outcomes, left_over = result
        self._queue.extendleft(reversed(left_over))
        for job, outcome in outcomes.items():
            self._finish(job, outcome)

    def _finish(self, job: int, outcome: Outcome | None) -> None:
        """Keep a new outcome, or the cached one if there is none."""
        stored = self._unconfirmed.pop(job, NOT_RUN)
        self.outcomes[job] = stored if outcome is None else outcome
        self._prepared.pop(job, None)
        if self._cache and outcome is not None and outcome.error is None:
            self._cache.write(self._jobs[job], outcome)
        self._tick()


def _prepare_group(
    group: list[int], pipeline: Parcel, scenario: Scenario, options: Parcel
) -> tuple[list[int], Parcel | Outcome]:
    prepared = prepare(pipeline.value, scenario, options.value)
    if isinstance(prepared, Prepared):
        return group, Parcel(prepared, travels=pipeline.travels)
    return group, prepared


def _measure_chunk(
    tasks: list[_Task], options: Parcel
) -> tuple[dict[int, Outcome | None], list[int]]:
    """Measure tasks until the time is up, and return the jobs that were not reached."""
    deadline = time.monotonic() + _CHUNK_SECONDS
    outcomes = {}
    for task in tasks:
        prepared = task.prepared.value if task.prepared else None
        outcomes[task.job] = measure(
            task.pipeline.value, task.scenario, options.value, prepared, task.cached_probe
        )
        if time.monotonic() > deadline:
            break
    return outcomes, [task.job for task in tasks[len(outcomes) :]]
