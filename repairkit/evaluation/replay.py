"""Ordinary draws of one cell, as a table."""

import pandas as pd

from repairkit.risk import FIGURES, Trial
from repairkit.validation import check_count

_EVIDENCE_FIELDS = (
    "reference",
    "observational_coef",
    "observational_variance",
    "experimental_coef",
    "experimental_variance",
    "experimental_se",
    "m",
    "n",
    "k",
)


def replay(trial: Trial, draws: int, seed: int) -> pd.DataFrame:
    """Return what the rules saw, what they did, and what it cost, in each draw."""
    size = check_count("draws", draws, at_least=1)
    evidence = trial.policy.sample(size, seed)
    run = trial.run(evidence, check=False)
    columns = {name: getattr(evidence, name) for name in _EVIDENCE_FIELDS}
    columns.update(coef=run.coef, estimate=run.estimate, gain=run.gain, truth=run.truth)
    losses = dict(zip(trial.names, trial.score(run, check=False), strict=True))
    columns["learning_loss"] = losses["learning_mse"]
    columns["assessment_loss"] = losses["assessment_mse"]
    for name in trial.names[len(FIGURES) :]:
        columns[f"metric_{name}" if name in columns else name] = losses[name]
    return pd.DataFrame(columns)
