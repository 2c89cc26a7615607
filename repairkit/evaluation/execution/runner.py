"""The order of work: restore from the cache, prepare each learner once, and measure in chunks."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator

from repairkit.evaluation.execution.cache import Cache
from repairkit.evaluation.execution.measure import Options, Task, measure, prepare
from repairkit.evaluation.execution.outcome import NOT_RUN, Outcome
from repairkit.evaluation.execution.parcel import Parcel
from repairkit.evaluation.execution.workers import Order, Workers
from repairkit.evaluation.grid.study import Job, Study, number_alike
from repairkit.learners import Learner

#: Enough quick cells to fill the time after which a worker hands back its chunk.
_LARGEST_CHUNK = 256


class Runner:
    """Computes the jobs of a study. ``outcomes`` has all that is finished, however `run` ends."""

    def __init__(
        self, study: Study, options: Options, workers: Workers, cache: Cache | None
    ) -> None:
        self.outcomes = dict.fromkeys(study.jobs, NOT_RUN)
        self._study, self._workers, self._cache = study, workers, cache
        self._entries = cache.entries(study, options) if cache else {}
        self._options = Parcel(options, workers.are_remote)
        self._pipelines = [Parcel(each, workers.are_remote) for each in study.pipelines]
        budgets: dict[Hashable, int] = {}
        self._budgets = [
            budgets.setdefault((each.budget, each.effect_shape), len(budgets))
            for each in study.scenarios
        ]
        self._cached: dict[Job, Outcome] = {}
        self._ready: deque[Job] = deque()
        self._prepared: dict[Job, Parcel] = {}
        # Jobs that wait for one learner to be prepared are kept under the first of them.
        self._unprepared: deque[Job] = deque()
        self._groups: dict[Job, list[Job]] = {}

    def run(self, tick: Callable[[], object]) -> None:
        """Finish every job, and call ``tick`` after each."""
        self._tick = tick
        self._schedule([job for job in self._study.jobs if not self._restore(job)])
        while self._ready or self._unprepared:
            self._workers.run(self._orders(), self._receive)

    def _restore(self, job: Job) -> bool:
        """Finish a job from the cache, unless it is absent there or a probe must confirm it."""
        if self._cache and (outcome := self._cache.read(self._entries[job][0])):
            self._cached[job] = outcome
            if outcome.probe is None:
                self._receive(job, None)
        return self.outcomes[job] is not NOT_RUN

    def _schedule(self, jobs: list[Job]) -> None:
        """Group the jobs by learner and budget."""
        learners = [pipeline.learner for pipeline in self._study.pipelines]
        numbers = number_alike(learners)
        groups: dict[Hashable, list[Job]] = defaultdict(list)
        for job in sorted(jobs):
            groups[numbers[job.pipeline], self._budgets[job.scenario]].append(job)
        for first, *others in groups.values():
            own_prepare = getattr(type(learners[first.pipeline]), "prepare", Learner.prepare)
            if others and own_prepare is not Learner.prepare:
                self._groups[first] = [first, *others]
                self._unprepared.append(first)
            else:
                self._ready += [first, *others]

    def _orders(self) -> Iterator[Order[Job]]:
        """Yield work. Prepared learners are not cached, so their jobs go before more preparing."""
        while self._ready or self._unprepared:
            # Chunks shrink with the queue, so that the workers finish together.
            share = len(self._ready) // (4 * self._workers.count if self._workers.are_remote else 1)
            step, queue = (measure, self._ready) if self._ready else (prepare, self._unprepared)
            size = min(max(share, 1), _LARGEST_CHUNK) if step is measure else 1
            jobs = [queue.popleft() for _ in range(size)]
            scenarios = [self._study.scenarios[job.scenario] for job in jobs]
            parcel = Parcel(scenarios, self._workers.are_remote)
            yield jobs, step, ([self._task(job) for job in jobs], parcel, self._options)

    def _task(self, job: Job) -> Task:
        needs_probe = self._cache and self._entries[job][1]
        probe = (self._cached.get(job, NOT_RUN).probe or "") if needs_probe else None
        trial_id = job.pipeline, self._budgets[job.scenario]
        return Task(trial_id, self._pipelines[job.pipeline], self._prepared.get(job), probe)

    def _receive(self, first: Job, result: Parcel | Outcome | None) -> None:
        """Take a prepared learner, a job handed back, a new outcome, or None for the cached one."""
        for job in self._groups.pop(first, [first]):
            if isinstance(result, Parcel):
                self._prepared[job] = result
                self._ready.append(job)
            elif result is NOT_RUN:
                self._ready.append(job)
            else:
                self.outcomes[job] = result or self._cached[job]
                self._prepared.pop(job, None)
                if self._cache and result and result.status != "failed":
                    self._cache.write(self._entries[job][0], result)
                self._tick()
