"""The work on one job, which is the same in a worker and in the user's process."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from repairkit.evaluation.notices import Notice, recording
from repairkit.evaluation.outcome import Outcome
from repairkit.evaluation.seeds import cell_seed
from repairkit.learners import Learner
from repairkit.model.scenario import Scenario
from repairkit.pipeline import RepairPipeline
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
    metrics: Mapping[str, Metric]
    raises: bool

    @property
    def figures(self) -> tuple[str, ...]:
        """The names of the figures that are measured."""
        return tuple(each.name for each in figures_of(Scenario, self.level, self.metrics))


class Prepared(NamedTuple):
    """A learner that is ready for one budget, and the warnings it gave on the way."""

    learner: Learner
    notices: tuple[Notice, ...]


def prepare(pipeline: RepairPipeline, scenario: Scenario, options: Options) -> Prepared | Outcome:
    """Prepare a learner for a scenario's budget, or return the failure of all its cells."""
    with recording() as notices:
        try:
            learner = pipeline.learner_for(scenario).prepared(scenario.budget)
        except Exception as error:
            return _failure(error, pipeline, scenario, options)
    return Prepared(learner, tuple(notices))


def measure(
    pipeline: RepairPipeline,
    scenario: Scenario,
    options: Options,
    prepared: Prepared | None = None,
    cached_probe: str | None = None,
) -> Outcome | None:
    """Compute one risk.

    With ``cached_probe`` the rules are probed first, and None says that they gave that digest.
    """
    probe = None
    with recording() as notices:
        try:
            trial = make_trial(pipeline, scenario, options, prepared)
            if cached_probe is not None and (probe := _probe(trial)) == cached_probe:
                return None
            seed = cell_seed(options.seed, scenario, pipeline.policy)
            risk = estimate_risk(
                trial, rtol=options.rtol, max_draws=options.max_draws, random_state=seed
            )
            outcome = Outcome.of_risk(risk, trial.names)
        except Exception as error:
            outcome = _failure(error, pipeline, scenario, options)
    earlier = prepared.notices if prepared else ()
    return outcome._replace(notices=(*earlier, *notices), probe=probe)


def make_trial(
    pipeline: RepairPipeline, scenario: Scenario, options: Options, prepared: Prepared | None = None
) -> Trial:
    """Return the trial of a job. It prepares its own learner unless it is given one."""
    learner = prepared.learner if prepared else None
    return Trial(pipeline, scenario, metrics=options.metrics, level=options.level, learner=learner)


def _failure(
    error: Exception, pipeline: RepairPipeline, scenario: Scenario, options: Options
) -> Outcome:
    if options.raises:
        error.add_note(f"While evaluating {pipeline} at {scenario}.")
        raise error
    return Outcome.of_error(error)


def _probe(trial: Trial) -> str:
    """Return a digest of the losses on fixed evidence: ordinary draws, and draws far out."""
    digest = hashlib.sha256()
    policy, rng = trial.policy, np.random.default_rng(0)
    # Probing must not make a cell fail or warn, so that a cache changes nothing but the time.
    with recording(), np.errstate(all="ignore"), suppress(Exception):
        digest.update(trial.losses(policy.sample(_PROBE_SIZE, rng), check=False).tobytes())
        if policy.integrable:
            points = rng.standard_normal((policy.n_axes, _PROBE_SIZE)) * _PROBE_SPREAD
            evidence, log_weight = policy.from_points(points)
            digest.update(np.asarray(log_weight).tobytes())
            digest.update(trial.losses(evidence, check=False).tobytes())
    return digest.hexdigest()
