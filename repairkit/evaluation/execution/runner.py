"""The order of work: restore from the cache, prepare each learner once, and measure in chunks."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator
from typing import Any

from repairkit.evaluation.execution.cache import Cache
from repairkit.evaluation.execution.measure import Options, Task, measure, prepare
from repairkit.evaluation.execution.outcome import NOT_RUN, Outcome
from repairkit.evaluation.execution.parcel import Parcel
from repairkit.evaluation.execution.workers import Workers, WorkOrder
from repairkit.evaluation.grid.workload import Job, Workload, number_alike
from repairkit.learners import Learner

#: Enough quick cells to fill the time after which a worker hands back its chunk.
_LARGEST_CHUNK = 256


class Runner:
    """Computes a workload's jobs. ``outcomes`` has all that is finished, however `run` ends."""

    def __init__(
        self, workload: Workload, options: Options, workers: Workers, cache: Cache | None
    ) -> None:
        self.outcomes = dict.fromkeys(workload.jobs, NOT_RUN)
        self._workload, self._workers, self._cache = workload, workers, cache
        self._entries = cache.entries(workload, options) if cache else {}
        self._options = Parcel(options, workers.are_remote)
        self._pipelines = [Parcel(each, workers.are_remote) for each in workload.pipelines]
        budgets: dict[Hashable, int] = {}
        self._budgets = [
            budgets.setdefault((each.budget, each.effect_shape), len(budgets))
            for each, _, _ in workload.situations
        ]
        self._unconfirmed: dict[Job, Outcome] = {}
        self._ready: deque[Job] = deque()
        self._prepared: dict[Job, Parcel] = {}
        # Jobs that wait for one learner to be prepared are kept under the first of them.
        self._unprepared: deque[Job] = deque()
        self._groups: dict[Job, list[Job]] = {}

    def run(self, tick: Callable[[], object]) -> None:
        """Finish every job, and call ``tick`` after each."""
        self._tick = tick
        self._schedule([job for job in self._workload.jobs if not self._restore(job)])
        while self._ready or self._unprepared:
            self._workers.run(self._orders(), self._receive)

    def _restore(self, job: Job) -> bool:
        """Finish a job from the cache, unless it is absent there or a probe must confirm it."""
        outcome = self._cache.read(self._entries[job][0]) if self._cache else None
        if outcome is None:
            return False
        if outcome.probe is None:
            self._finish(job, outcome)
        else:
            self._unconfirmed[job] = outcome
        return outcome.probe is None

    def _schedule(self, jobs: list[Job]) -> None:
        """Group the jobs by learner and budget."""
        learners = [pipeline.learner for pipeline in self._workload.pipelines]
        numbers = number_alike(learners)
        groups: dict[Hashable, list[Job]] = defaultdict(list)
        for job in sorted(jobs):
            groups[numbers[job.pipeline], self._budgets[job.situation]].append(job)
        for first, *others in groups.values():
            own_prepare = getattr(type(learners[first.pipeline]), "prepare", Learner.prepare)
            if others and own_prepare is not Learner.prepare:
                self._groups[first] = [first, *others]
                self._unprepared.append(first)
            else:
                self._ready += [first, *others]

    def _orders(self) -> Iterator[WorkOrder[Job]]:
        """Yield work. Measuring goes first, since a stopped run keeps cells but loses learners."""
        while self._ready or self._unprepared:
            if self._ready:
                # Chunks shrink with the queue, so that the workers finish together.
                chunks = 4 * self._workers.count if self._workers.are_remote else 1
                size = min(max(len(self._ready) // chunks, 1), _LARGEST_CHUNK)
                yield self._order(measure, [self._ready.popleft() for _ in range(size)])
            else:
                yield self._order(prepare, [self._unprepared.popleft()])

    def _order(self, step: Callable[..., Iterator[object]], jobs: list[Job]) -> WorkOrder[Job]:
        situations = [self._workload.situations[job.situation] for job in jobs]
        parcel = Parcel(situations, self._workers.are_remote)
        return jobs, step, ([self._task(job) for job in jobs], parcel, self._options)

    def _task(self, job: Job) -> Task:
        probe = None
        if self._cache and self._entries[job][1]:
            probe = self._unconfirmed.get(job, NOT_RUN).probe or ""
        trial_id = job.pipeline, self._budgets[job.situation]
        return Task(trial_id, self._pipelines[job.pipeline], self._prepared.get(job), probe)

    def _receive(self, job: Job, result: Any) -> None:
        if job in self._groups:
            self._receive_learner(self._groups.pop(job), result)
        else:
            self._receive_outcome(job, result)

    def _receive_learner(self, group: list[Job], prepared: Parcel | Outcome) -> None:
        """Release the jobs that waited for a learner, or give them all its failure."""
        for job in group:
            if isinstance(prepared, Outcome):
                self._finish(job, prepared)
            else:
                self._prepared[job] = prepared
                self._ready.append(job)

    def _receive_outcome(self, job: Job, outcome: Outcome | None) -> None:
        if outcome is NOT_RUN:  # The worker's time was up.
            self._ready.append(job)
        elif outcome is None:  # The probe confirmed the cache.
            self._finish(job, self._unconfirmed.pop(job))
        else:
            if self._cache and outcome.status != "failed":
                self._cache.write(self._entries[job][0], outcome)
            self._finish(job, outcome)

    def _finish(self, job: Job, outcome: Outcome) -> None:
        self.outcomes[job] = outcome
        self._prepared.pop(job, None)
        self._tick()
