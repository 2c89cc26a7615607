"""The entry to the risk engine."""

import math

from repairkit.risk.integration import integrate_risk
from repairkit.risk.result import Risk
from repairkit.risk.sampling import sample_risk
from repairkit.risk.tilted_sampling import sample_tilted
from repairkit.risk.trial import Trial
from repairkit.validation import Seed, check_count, check_generator, check_real

#: About a second of work under the fixed design.
DEFAULT_MAX_DRAWS = 2**24
#: One draw for each group of plain sampling.
LEAST_MAX_DRAWS = 64
#: With more axes the search for rare events is slow and sparse, and sampling does better.
MOST_AXES = 6
#: With more effects it chases harm in too many directions: 9 s at five, against 0.1 s of sampling.
MOST_EFFECTS = 3


def estimate_risk(
    trial: Trial,
    *,
    rtol: float = 1e-3,
    max_draws: int = DEFAULT_MAX_DRAWS,
    random_state: Seed = None,
) -> Risk:
    """Measure a trial's figures, by the best method that its policy allows.

    Parameters
    ----------
    trial : Trial
        The pipeline, the scenario and the figures.
    rtol : float, default=1e-3
        The relative standard error wanted on the learning and assessment MSEs.
    max_draws : int, default=2**24
        The cap on evaluations of the rules.
    random_state : int or Generator, optional
        The seed.

    Returns
    -------
    Risk

    See Also
    --------
    repairkit.Evaluator : Many pipelines over a grid of scenarios.

    Examples
    --------
    The experiment's own mean has a learning MSE of V/k, here 2.25/100:

    >>> from repairkit import RepairPipeline, Scenario
    >>> trial = Trial(RepairPipeline(), Scenario(h=0.5, m=10**6, n=10**6, k=100))
    >>> risk = estimate_risk(trial, random_state=0)
    >>> print(f"{risk.figures['learning_mse']:.4f}", risk.status)
    0.0225 ok
    """
    rtol = check_real("rtol", rtol, above=0, below=1)
    max_draws = check_count("max_draws", max_draws, at_least=LEAST_MAX_DRAWS)
    effects = math.prod(trial.scenario.effect_shape)
    if trial.policy.integrable and trial.policy.n_axes <= MOST_AXES and effects <= MOST_EFFECTS:
        method = integrate_risk
    else:
        method = sample_tilted if trial.policy.tiltable else sample_risk
    return method(trial, rtol, max_draws, check_generator(random_state))
