"""Pipelines × a grid of scenarios."""

import os
import sys
import warnings
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.exceptions import FitFailedWarning
from tqdm import tqdm

from repairkit.evaluation.execution.cache import Cache
from repairkit.evaluation.execution.captured_warnings import reissue
from repairkit.evaluation.execution.measure import Options
from repairkit.evaluation.execution.runner import Runner
from repairkit.evaluation.execution.seeds import run_seed
from repairkit.evaluation.execution.spending import spending_names
from repairkit.evaluation.execution.workers import Workers
from repairkit.evaluation.grid.cells import Derive, expand
from repairkit.evaluation.grid.keys import GridKeys
from repairkit.evaluation.grid.workload import Workload
from repairkit.evaluation.results.frame import check_column_names
from repairkit.evaluation.results.records import Layout, Record, record_workload
from repairkit.evaluation.results.results import Results
from repairkit.model.base_scenario import BaseScenario
from repairkit.model.scenario import Scenario
from repairkit.pipeline import RepairPipeline
from repairkit.risk import Metric
from repairkit.risk.estimate import DEFAULT_MAX_DRAWS, LEAST_MAX_DRAWS
from repairkit.risk.trial import figures_of
from repairkit.validation import (
    Seed,
    check_choice,
    check_count,
    check_level,
    check_named,
    check_real,
)

_ERRORS_SHOWN = 5
#: A run that is over sooner than this shows no progress bar unless it is asked to.
_PROGRESS_DELAY_SECONDS = 0.5


class Evaluator(BaseEstimator):
    """Measure the risks of pipelines over a grid of scenarios and parameters.

    The two risks are the learning MSE, E(a − θ)², and the assessment MSE, E(g − G)². Here a is the
    repaired coefficient, θ the true one, G the realized gain and g the assessor's report of it.

    Parameters
    ----------
    pipelines : dict of str to RepairPipeline
        The pipelines by name. They are left unchanged.
    param_grid : dict of lists, list of dicts, DataFrame, ParameterGrid or ParameterSampler
        At most a million cells. A key is a scenario's field; ``eta``, which goes to every learner
        that has one and is the yardstick for all; a part (``"learner"``) or a nested parameter
        (``"learner__slack"``), which applies to the pipelines that have it; or an argument of a
        ``derive`` function. A scipy distribution in place of a real number is a prior, over
        which the figures are averaged.
    scenario : subclass of BaseScenario, default=Scenario
        The model, whose fields are keys of the grid.
    derive : dict of str to callable, optional
        Keys computed from others, as in ``{"m": lambda k: k**3}``. Counts arrive as Python
        integers.
    metrics : dict of str to callable, optional
        Further losses. Each takes `repairkit.risk.Draws` and returns one number for each draw.
    level : float, optional
        Also measure the ``coverage`` and ``interval_width`` of the gain interval of this level.
    rtol : float, default=1e-3
        The relative standard error wanted on the learning and assessment MSEs.
    max_draws : int, default=2**24
        The cap on evaluations of the rules in one cell. A cell that it stops says so in ``status``.
    n_jobs : int, optional
        The number of joblib workers, with -1 for all cores. It never changes a figure.
    random_state : int or Generator, optional
        The seed. By default one is drawn, and recorded in the results and in ``cache_dir``.
    cache_dir : path, optional
        A folder that keeps each finished cell, so that a run can be resumed or extended.
    on_error : {"warn", "raise"}, default="warn"
        Whether a cell that raises keeps its error while the rest finish, or stops the run.
    progress : bool, optional
        Whether to show a progress bar. By default only terminals and notebooks get one.

    Attributes
    ----------
    results_ : Results
        What `run` returned. After Ctrl-C or an error it holds the cells that had finished.

    See Also
    --------
    Results : Compares, ranks, replays and saves the figures.
    repairkit.minimax.worst_case : Searches every state, and not only those of a grid.

    Examples
    --------
    The default learner is the experiment's mean, whose MSE is (2 + h²)/k.

    >>> grid = {"h": [0.5], "m": [4096], "n": [4096], "k": [25, 75]}
    >>> results = Evaluator({"default": RepairPipeline()}, grid, random_state=0).run()
    >>> results.frame[["k", "status", "learning_mse"]].round(2)
        k status  learning_mse
    0  25     ok          0.09
    1  75     ok          0.03
    """

    def __init__(
        self,
        pipelines: Mapping[str, RepairPipeline],
        param_grid: Any,
        *,
        scenario: type[BaseScenario] = Scenario,
        derive: Derive | None = None,
        metrics: Mapping[str, Metric] | None = None,
        level: float | None = None,
        rtol: float = 1e-3,
        max_draws: int = DEFAULT_MAX_DRAWS,
        n_jobs: int | None = None,
        random_state: Seed = None,
        cache_dir: str | os.PathLike[str] | None = None,
        on_error: str = "warn",
        progress: bool | None = None,
    ) -> None:
        self.pipelines = pipelines
        self.param_grid = param_grid
        self.scenario = scenario
        self.derive = derive
        self.metrics = metrics
        self.level = level
        self.rtol = rtol
        self.max_draws = max_draws
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.cache_dir = cache_dir
        self.on_error = on_error
        self.progress = progress

    def run(self) -> Results:
        """Check every argument and cell, and then compute the table.

        Returns
        -------
        Results
        """
        if not (pipelines := check_named("pipelines", self.pipelines, RepairPipeline)):
            raise TypeError(f"pipelines must be a dict with at least one; got {self.pipelines!r}.")
        keys, derive = GridKeys(self.scenario), check_named("derive", self.derive, Callable)
        workload = Workload(pipelines, expand(self.param_grid, derive, keys), keys)
        workers = Workers(self.n_jobs, len(workload.jobs))
        cache = None if self.cache_dir is None else Cache(self.cache_dir)
        options = self._options(cache)
        figures = figures_of(self.scenario, options.level, options.metrics)
        names = [figure.name for figure in figures] + spending_names(self.scenario)
        check_column_names([*workload.keys, *keys.fields], names)
        runner, is_quiet = Runner(workload, options, workers, cache), not self._shows_progress()
        delay = 0.0 if self.progress else _PROGRESS_DELAY_SECONDS
        bar = tqdm(total=len(workload.jobs), unit="cell", miniters=1, delay=delay, disable=is_quiet)
        try:
            with bar:
                runner.run(bar.update)
        except BaseException as error:
            error.add_note("The cells that had finished are in the Evaluator's results_.")
            raise
        finally:
            records = record_workload(workload, runner.outcomes, Layout.of(keys, figures))
            self.results_ = Results(records, options, workload)
        reissue(each for outcome in runner.outcomes.values() for each in outcome.warnings)
        _warn_of_failures(records.rows)
        return self.results_

    def _options(self, cache: Cache | None) -> Options:
        check_choice("on_error", self.on_error, ("warn", "raise"))
        return Options(
            rtol=check_real("rtol", self.rtol, above=0, below=1),
            max_draws=check_count("max_draws", self.max_draws, at_least=LEAST_MAX_DRAWS),
            level=None if self.level is None else check_level(self.level),
            scenario=self.scenario,
            metrics=check_named("metrics", self.metrics, Callable),
            raises=self.on_error == "raise",
            seed=cache.seed()
            if cache and self.random_state is None
            else run_seed(self.random_state),
        )

    def _shows_progress(self) -> bool:
        check_choice("progress", self.progress, (None, True, False))
        is_watched = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
        return is_watched if self.progress is None else self.progress


def _warn_of_failures(rows: list[Record]) -> None:
    failures = [(row.name, row.outcome.error) for row in rows if row.outcome.status == "failed"]
    if not failures:
        return
    counts = Counter(failures)
    lines = [f"{count} in {name!r}: {error}" for (name, error), count in counts.most_common()]
    if len(lines) > _ERRORS_SHOWN:
        lines[_ERRORS_SHOWN:] = [f"and {len(lines) - _ERRORS_SHOWN} other errors"]
    warnings.warn(
        f"{len(failures)} of {len(rows)} cells failed. Each keeps its error in the frame's "
        f"error column, and on_error='raise' stops at the first.\n  " + "\n  ".join(lines),
        FitFailedWarning,
        stacklevel=3,
    )
