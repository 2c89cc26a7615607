"""The entry to the risk engine."""

from repairkit.risk.integration import integrate_risk
from repairkit.risk.result import Risk
from repairkit.risk.sampling import sample_risk
from repairkit.risk.trial import Trial
from repairkit.validation import Seed, check_count, check_generator, check_real

DEFAULT_MAX_DRAWS = 2**24
LEAST_MAX_DRAWS = 64


def estimate_risk(
    trial: Trial,
    *,
    rtol: float = 1e-3,
    max_draws: int = DEFAULT_MAX_DRAWS,
    random_state: Seed = None,
) -> Risk:
    """Measure a trial's figures, by integration if its policy allows it and else by sampling.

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
    """
    rtol = check_real("rtol", rtol, above=0, below=1)
    max_draws = check_count("max_draws", max_draws, at_least=LEAST_MAX_DRAWS)
    method = integrate_risk if trial.policy.integrable else sample_risk
    return method(trial, rtol, max_draws, check_generator(random_state))
