"""The assessor that joins the experiment's mean with the two variances."""

from repairkit.assessors.base import FittedLearner, SquaredTargetAssessor
from repairkit.model.evidence import Evidence
from repairkit.model.targets import gain
from repairkit.validation import Values
from repairkit.variance.posterior import posterior_moments


class Posterior(SquaredTargetAssessor):
    """Report the posterior mean of the target: (a−b)(2μ−a−b) for the gain.

    The size of the bias comes mostly from the variances, and its sign from the experiment. It
    serves any learner, any reference and any way of sampling, and needs a declared contamination.

    Parameters
    ----------
    target : {"gain", "potential", "population", "learned_loss"}, default="gain"
        What to report.

    See Also
    --------
    repairkit.learners.SoftAbstention : The learner that uses the same posterior.

    Examples
    --------
    The squared error of the reference is about 0.6²:

    >>> from repairkit import RepairPipeline, Scenario
    >>> from repairkit.learners import NoRepair
    >>> scenario = Scenario(h=0.6, m=10**9, n=10**9, k=256)
    >>> pipeline = RepairPipeline(NoRepair(), Posterior("potential")).fit(scenario, 0)
    >>> print(f"{pipeline.assess().estimate:.2f}")
    0.36
    """

    judges_against_experiment = True

    def estimate(self, evidence: Evidence, learner: FittedLearner) -> Values:
        target = self.checked_target()
        posterior = posterior_moments(evidence)
        if target == "gain":
            return gain(posterior.mean, evidence.reference, learner.coef_)
        if target == "population":
            return posterior.bias_mean**2 + posterior.bias_variance
        origin = evidence.reference if target == "potential" else learner.coef_
        return (posterior.mean - origin) ** 2 + posterior.variance
