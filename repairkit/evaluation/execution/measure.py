"""The work on jobs, which is the same in a worker and in the user's process."""

import hashlib
import traceback
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from repairkit.assessors import Assessor
from repairkit.evaluation.execution.bayes_risk import bayes_risk
from repairkit.evaluation.execution.captured_warnings import capturing
from repairkit.evaluation.execution.outcome import Outcome
from repairkit.evaluation.execution.parcel import Parcel
from repairkit.evaluation.execution.seeds import cell_seed
from repairkit.evaluation.execution.spending import measured_spending, spending_metrics
from repairkit.evaluation.grid.priors import Prior
from repairkit.model.base_scenario import BaseScenario
from repairkit.risk import Metric, Trial, estimate_risk
from repairkit.risk.trial import figures_of

_PROBE_SIZE = 256
#: The standard deviations of the wide probe's points, which reach the tails that risks turn on.
_PROBE_SPREAD = np.geomspace(1, 100, _PROBE_SIZE)


class Options(NamedTuple):
    """What every job of a run shares."""

    seed: int
    rtol: float
    max_draws: int
    level: float | None
    scenario: type[BaseScenario] | None
    metrics: Mapping[str, Metric]
    raises: bool


class Task(NamedTuple):
    """A job as a worker gets it.

    Tasks with one ``trial_id`` share a pipeline and a budget. ``prepared`` holds a learner and the
    warnings that it gave. With a ``cached_probe``, even an empty one, the rules are probed first.
    """

    trial_id: tuple[int, int]
    pipeline: Parcel
    prepared: Parcel | None
    cached_probe: str | None


def prepare(tasks: list[Task], situations: Parcel, options: Parcel) -> Iterator[Parcel | Outcome]:
    """Yield each task's learner, prepared for its budget, or else its failure."""
    for task, (scenario, _, _) in zip(tasks, situations.value, strict=True):
        with capturing() as warned:
            try:
                learner = task.pipeline.value.learner_for(scenario).prepared(scenario.budget)
                result: Parcel | Outcome = Parcel((learner, tuple(warned)), options.travels)
            except Exception as error:
                result = _failure(error, task, scenario, options.value)
        yield result


def measure(tasks: list[Task], situations: Parcel, shared: Parcel) -> Iterator[Outcome | None]:
    """Yield each task's outcome, or None if the probe shows that the cached one still holds."""
    options: Options = shared.value
    trials: dict[tuple[int, int], Trial] = {}
    for task, (scenario, prior, _) in zip(tasks, situations.value, strict=True):
        learner, warned_before = task.prepared.value if task.prepared else (None, ())
        pipeline, outcome, probe = task.pipeline.value, None, None
        with capturing() as warned:
            try:
                if task.trial_id not in trials:
                    metrics = {**options.metrics, **spending_metrics(pipeline, scenario)}
                    trial = Trial(
                        pipeline, scenario, metrics=metrics, level=options.level, learner=learner
                    )
                    trials = {task.trial_id: trial}
                # Each state gets a copy, unless it is the only one.
                trial = trials[task.trial_id]
                trial = trial.at(scenario) if len(tasks) > 1 else trial
                probe = None if task.cached_probe is None else _probe(trial)
                if probe is None or probe != task.cached_probe:
                    seed = cell_seed(options.seed, scenario, pipeline)
                    outcome = _estimate(trial, prior, seed, options)
            except Exception as error:
                outcome = _failure(error, task, scenario, options)
        yield outcome and outcome._replace(warnings=(*warned_before, *warned), probe=probe)


def _estimate(trial: Trial, prior: Prior, seed: int, options: Options) -> Outcome:
    rtol, max_draws = options.rtol, options.max_draws
    if prior:
        risk = bayes_risk(trial, prior, rtol, max_draws, seed)
    else:
        risk = estimate_risk(trial, rtol=rtol, max_draws=max_draws, random_state=seed)
    figures = figures_of(type(trial.scenario), options.level, options.metrics)
    names = [figure.name for figure in figures]
    return Outcome(
        risk.status,
        int(risk.draws),
        np.array([risk.figures[name + end] for name in names for end in ("", "_se")]),
        np.array([risk.replicates[name] for name in names if name in risk.replicates]),
        error=risk.reason or None,
        assessed_by=_method(trial, seed),
        spent=measured_spending(risk, trial.scenario),
    )


def _method(trial: Trial, seed: int) -> str:
    """Return the assessor's name, or the method that it chose for this kind of evidence."""
    if type(trial.assessor).describe is Assessor.describe:
        return type(trial.assessor).__name__
    draws = trial.run(trial.policy.sample(1, seed), check=False)
    return trial.assessor.describe(draws.evidence, draws.learner)


def _failure(error: Exception, task: Task, scenario: BaseScenario, options: Options) -> Outcome:
    if options.raises:
        error.add_note(f"While evaluating {task.pipeline.value} at {scenario}.")
        raise error
    trace = "".join(traceback.format_exception(error))
    return Outcome("failed", error=f"{type(error).__name__}: {error}", traceback=trace)


def _probe(trial: Trial) -> str:
    """Return a digest of the losses on fixed evidence: ordinary draws, and draws far out."""
    digest = hashlib.sha256()
    policy, rng = trial.policy, np.random.default_rng(0)
    # Probing must not make a cell fail or warn, so that a cache changes nothing but the time.
    with capturing(), np.errstate(all="ignore"), suppress(Exception):
        digest.update(trial.losses(policy.sample(_PROBE_SIZE, rng), check=False).tobytes())
        if policy.integrable:
            points = rng.standard_normal((policy.n_axes, _PROBE_SIZE)) * _PROBE_SPREAD
            evidence, log_weight = policy.from_points(points)
            digest.update(np.asarray(log_weight).tobytes())
            digest.update(trial.losses(evidence, check=False).tobytes())
    return digest.hexdigest()
