"""Ordinary draws of one cell, as a table."""

import numpy as np
import pandas as pd

from repairkit.risk import Trial

_EVIDENCE_FIELDS = ["reference", "observational_coef", "observational_variance"]
_EVIDENCE_FIELDS += ["experimental_coef", "experimental_variance", "experimental_se", "m", "n", "k"]
_RULE_FIELDS = ["coef", "estimate", "gain", "truth", "learning_loss", "assessment_loss"]


def replay(trial: Trial, size: int, seed: int) -> pd.DataFrame:
    """Return what the rules saw, what they did, and what it cost, in each draw."""
    evidence = trial.policy.sample(size, seed)
    draws = trial.run(evidence, check=False)
    seen = {name: getattr(evidence, name) for name in _EVIDENCE_FIELDS}
    columns = {name: np.broadcast_to(seen[name], evidence.coef_shape) for name in seen}
    columns |= {name: getattr(draws, name) for name in _RULE_FIELDS}
    losses = zip(trial.names, trial.score(draws, check=False), strict=True)
    for name, loss in list(losses)[len(trial.scenario.figures) :]:
        columns[f"metric_{name}" if name in columns else name] = loss
    # With many effects, an entry is the array of one draw.
    return pd.DataFrame({name: list(at) if np.ndim(at) > 1 else at for name, at in columns.items()})
