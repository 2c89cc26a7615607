"""Pipelines × a grid of scenarios."""

from typing import Any

from sklearn.base import BaseEstimator

from repairkit.evaluation.grid import expand
from repairkit.evaluation.outcome import Outcome
from repairkit.evaluation.plan import make_plan
from repairkit.evaluation.results import Results
from repairkit.evaluation.seeds import cell_seed, run_seed
from repairkit.risk import FIGURES, Trial, estimate_risk
from repairkit.risk.estimate import DEFAULT_MAX_DRAWS
from repairkit.risk.trial import INTERVAL_FIGURES


class Evaluator(BaseEstimator):
    """Measure the risks of pipelines over a grid of scenarios."""

    def __init__(
        self,
        pipelines: Any,
        param_grid: Any,
        *,
        derive: Any = None,
        metrics: Any = None,
        level: Any = None,
        rtol: float = 1e-3,
        max_draws: int = DEFAULT_MAX_DRAWS,
        n_jobs: Any = None,
        random_state: Any = None,
    ) -> None:
        self.pipelines = pipelines
        self.param_grid = param_grid
        self.derive = derive
        self.metrics = metrics
        self.level = level
        self.rtol = rtol
        self.max_draws = max_draws
        self.n_jobs = n_jobs
        self.random_state = random_state

    def run(self) -> Results:
        """Compute every cell."""
        plan = make_plan(self.pipelines, expand(self.param_grid, self.derive))
        seed, outcomes = run_seed(self.random_state), []
        names = (*FIGURES, *(INTERVAL_FIGURES if self.level else ()), *(self.metrics or ()))
        for position, scenario in plan.jobs:
            pipeline = plan.pipelines[position]
            try:
                trial = Trial(pipeline, scenario, metrics=self.metrics, level=self.level)
                risk = estimate_risk(
                    trial,
                    rtol=self.rtol,
                    max_draws=self.max_draws,
                    random_state=cell_seed(seed, scenario, pipeline.policy),
                )
                outcomes.append(Outcome.of_risk(risk, names))
            except Exception as error:
                outcomes.append(Outcome.of_error(error))
        return Results(plan, outcomes, names)
