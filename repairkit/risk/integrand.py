"""A trial's losses as a function of points in the policy's coordinates."""

import warnings

import numpy as np

from repairkit.model.evidence import Evidence
from repairkit.risk.proposal import squared_lengths
from repairkit.risk.trial import Trial
from repairkit.validation import Array

#: A normal variable passes this with chance 1e-15, so no plain simulation would land further out.
PLAUSIBLE_RADIUS = 8.0


class Integrand:
    """Evaluates a trial at points, and counts the work.

    Attributes
    ----------
    precise, tails : list of int
        The rows of the risks that ``rtol`` governs, and of those reported as logarithms.
    """

    def __init__(self, trial: Trial) -> None:
        self.trial = trial
        self.precise, self.tails = trial.rows("learning", "assessment"), trial.rows("log_tail")
        self.n_axes, self.landmarks = trial.policy.n_axes, trial.policy.landmarks
        self.evaluations = 0

    def __call__(self, points: Array) -> tuple[Array, Array]:
        """Return the losses, and the log density less its constant. Losses may be NaN."""
        evidence, log_weight = self.trial.policy.from_points(points)
        return self.losses(evidence), log_weight - 0.5 * squared_lengths(points)

    def losses(self, evidence: Evidence) -> Array:
        """Return the losses, which may be NaN."""
        losses = self.trial.losses(evidence, check=False)
        self.evaluations += losses.shape[1]
        return losses

    def settle_undefined(self, evidence: Evidence, losses: Array, log_density: Array) -> None:
        """Raise if a rule is not finite on plausible data. Further out, count no loss and warn."""
        undefined = ~np.isfinite(losses)
        plausible = log_density > -(PLAUSIBLE_RADIUS**2) / 2
        if (undefined & plausible).any():
            self.trial.losses(evidence[plausible])
        if (np.isnan(losses) & ~plausible & (log_density > -np.inf)).any():
            warnings.warn(
                "A rule returned NaN on evidence more than 8 standard deviations out. Those "
                "draws count as no loss, so figures that rest on rare events may be too small.",
                stacklevel=2,
            )
        losses[undefined & ~plausible] = 0.0
