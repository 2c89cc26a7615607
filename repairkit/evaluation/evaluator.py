"""Pipelines × a grid of scenarios."""

import os
import sys
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.exceptions import FitFailedWarning
from tqdm import tqdm

from repairkit.evaluation.cache import Cache, folder_seed, open_folder
from repairkit.evaluation.grid import Derive, expand
from repairkit.evaluation.measure import Options
from repairkit.evaluation.notices import reissue
from repairkit.evaluation.outcome import Outcome
from repairkit.evaluation.plan import Plan, make_plan
from repairkit.evaluation.results import Results
from repairkit.evaluation.runner import Runner
from repairkit.evaluation.seeds import run_seed
from repairkit.evaluation.table import check_column_names
from repairkit.evaluation.workers import Workers
from repairkit.pipeline import RepairPipeline
from repairkit.risk import Metric
from repairkit.risk.estimate import DEFAULT_MAX_DRAWS, LEAST_MAX_DRAWS
from repairkit.validation import Seed, check_choice, check_count, check_level, check_real

_ERRORS_SHOWN = 5


class Evaluator(BaseEstimator):
    """Measure the risks of pipelines over a grid of scenarios and parameters.

    Parameters
    ----------
    pipelines : dict of str to RepairPipeline
        The pipelines by name. They are left unchanged.
    param_grid : dict of lists, list of such dicts, or ParameterGrid
        At most a million cells. A key is a `Scenario` field; ``eta``, which goes to every learner
        that has one and is the yardstick for all; a part (``"learner"``) or a nested parameter
        (``"learner__slack"``), which applies to the pipelines that have it; or an argument of a
        ``derive`` function.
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

    Examples
    --------
    >>> grid = {"h": [0, 0.3], "m": [4096], "n": [4096], "k": [16, 64]}
    >>> len(Evaluator({"default": RepairPipeline()}, grid, random_state=0).run().frame)
    4
    """

    def __init__(
        self,
        pipelines: Mapping[str, RepairPipeline],
        param_grid: Any,
        *,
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
        plan = make_plan(self.pipelines, expand(self.param_grid, self.derive))
        workers = Workers(self.n_jobs, len(plan.jobs))
        shows_progress = self._shows_progress(len(plan.jobs))
        folder = None if self.cache_dir is None else open_folder(self.cache_dir)
        options = self._options(folder)
        check_column_names(plan.keys, options.figures)
        cache = None if folder is None else Cache(folder, plan.pipelines, options)
        runner = Runner(plan, options, workers, cache)
        self.results_ = Results(options, plan, runner.outcomes)
        try:
            if shows_progress:
                delay = 0.0 if self.progress else 0.5
                with tqdm(total=len(plan.jobs), unit="cell", delay=delay, miniters=1) as bar:
                    runner.run(bar.update)
            else:
                runner.run(lambda: None)
        except BaseException as error:
            error.add_note("The cells that had finished are in the Evaluator's results_.")
            raise
        reissue(notice for outcome in runner.outcomes for notice in outcome.notices)
        _warn_of_failures(plan, runner.outcomes)
        return self.results_

    def _options(self, folder: Path | None) -> Options:
        check_choice("on_error", self.on_error, ("warn", "raise"))
        metrics = {} if self.metrics is None else self.metrics
        if not isinstance(metrics, Mapping) or not all(
            isinstance(name, str) and callable(metric) for name, metric in metrics.items()
        ):
            raise TypeError(f"metrics must be a dict from names to functions; got {metrics!r}.")
        rtol = check_real("rtol", self.rtol, above=0, below=1)
        max_draws = check_count("max_draws", self.max_draws, at_least=LEAST_MAX_DRAWS)
        level = None if self.level is None else check_level(self.level)
        if self.random_state is None and folder is not None:
            seed = folder_seed(folder)
        else:
            seed = run_seed(self.random_state)
        return Options(seed, rtol, max_draws, level, dict(metrics), self.on_error == "raise")

    def _shows_progress(self, n_cells: int) -> bool:
        check_choice("progress", self.progress, (None, True, False))
        if self.progress is not None:
            return self.progress
        return n_cells > 1 and (
            "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
        )


def _warn_of_failures(plan: Plan, outcomes: Sequence[Outcome]) -> None:
    failures = [(row.name, error) for row in plan.rows if (error := outcomes[row.job].error)]
    if not failures:
        return
    counts = Counter(failures)
    lines = [f"{count} in {name!r}: {error}" for (name, error), count in counts.most_common()]
    if len(lines) > _ERRORS_SHOWN:
        lines[_ERRORS_SHOWN:] = [f"and {len(lines) - _ERRORS_SHOWN} other errors"]
    warnings.warn(
        f"{len(failures)} of {len(plan.rows)} cells failed. Each keeps its error in the frame's "
        f"error column, and on_error='raise' stops at the first.\n  " + "\n  ".join(lines),
        FitFailedWarning,
        stacklevel=3,
    )
