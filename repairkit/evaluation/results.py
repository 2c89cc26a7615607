"""What an Evaluator found."""

import os
import warnings
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import pandas as pd
from sklearn.base import clone

from repairkit.evaluation import comparison, ranking, storage
from repairkit.evaluation.files import versions
from repairkit.evaluation.measure import Options, make_trial
from repairkit.evaluation.outcome import Outcome
from repairkit.evaluation.plan import Plan
from repairkit.evaluation.replay import replay
from repairkit.evaluation.seeds import cell_seed
from repairkit.evaluation.table import Record, Table, tabulate
from repairkit.model.scenario import Scenario
from repairkit.pipeline import RepairPipeline
from repairkit.validation import check_count


class Results:
    """The risks of every pipeline in every cell. It comes from `Evaluator.run` or from `load`.

    Attributes
    ----------
    frame : DataFrame
        One row for each pipeline and cell. Methods take a ``row`` by its index here.
    seed : int
        The ``random_state`` that repeats the run.
    rtol, max_draws, level
        As the Evaluator had them.
    versions : dict of str to str
        The versions of Python and the packages that computed the figures.
    """

    def __init__(self, options: Options, plan: Plan | None, outcomes: Sequence[Outcome]) -> None:
        self._options, self._plan, self._outcomes = options, plan, outcomes
        self.seed, self.level = options.seed, options.level
        self.rtol, self.max_draws = options.rtol, options.max_draws

    @cached_property
    def frame(self) -> pd.DataFrame:
        return self._table.to_frame()

    @cached_property
    def versions(self) -> dict[str, str]:
        return versions()

    @cached_property
    def _table(self) -> Table:
        assert self._plan is not None, "A loaded table is set by load."
        return tabulate(self._plan, self._outcomes, self._options.figures)

    def compare(
        self, baseline: str, figure: str = "assessment_mse", **setting: Any
    ) -> pd.DataFrame:
        """Set every other row beside the baseline in the same cell.

        Parameters
        ----------
        baseline : str
            The name of a pipeline.
        figure : str, default="assessment_mse"
            Any figure or metric but the log wrong-sign MSE.
        **setting
            The baseline's values of pipeline parameters in the grid, as the frame shows them. Its
            other settings are then compared with it too.

        Returns
        -------
        DataFrame
            Indexed like `frame`, with the ``difference`` (row less baseline), the ``ratio`` and
            their paired standard errors. ``same_target`` is False, and ``note`` says why, where
            the two assessors were not estimating the same quantity. A grid key with the name of
            one of these columns gets the prefix ``grid_``.
        """
        return comparison.compare(self._table, baseline, figure, setting)

    def ranking(
        self,
        figure: str = "assessment_mse",
        *,
        greater_is_better: bool | None = None,
        in_bounds_only: bool = False,
    ) -> pd.DataFrame:
        """Rank the settings by their worst case over the grid's states.

        A setting is a pipeline with the parameters that it took from the grid. Settings compete
        within one budget, η and target. One is feasible if it was measured at every state, and its
        learning MSE is nowhere above η by more than two standard errors (at most 2 × ``rtol``).

        Parameters
        ----------
        figure : str, default="assessment_mse"
            Any figure or metric.
        greater_is_better : bool, optional
            By default only ``mean_gain`` and ``coverage`` are better when greater.
        in_bounds_only : bool, default=False
            Leave out the states that break their bounds.

        Returns
        -------
        DataFrame
            One row for each setting in each contest, best first. The infeasible have no ``rank``.
            ``row`` is the worst case's index in `frame`.
        """
        if greater_is_better is None:
            greater_is_better = figure in ("mean_gain", "coverage")
        return ranking.rank(self._table, figure, greater_is_better, in_bounds_only, self.rtol)

    def best(self, figure: str = "assessment_mse", **options: Any) -> pd.DataFrame:
        """Return the feasible setting with the best worst case, for each budget, η and target.

        Parameters
        ----------
        figure, **options
            As for `ranking`.

        Returns
        -------
        DataFrame
            The winning rows of `ranking`. ``estimator`` holds each winner as a configured,
            unfitted pipeline, except in loaded results. A contest with no feasible setting has
            no row, and a warning says so.
        """
        ranked = self.ranking(figure, **options)
        leaders = ranked.drop_duplicates("contest")
        winners = leaders[leaders["feasible"]]
        if len(winners) < len(leaders):
            unwon = leaders.loc[~leaders["feasible"], ["m", "n", "k", "eta", "target"]]
            warnings.warn(
                f"No setting is feasible in {len(unwon)} of {len(leaders)} contests, and "
                f"ranking() shows why:\n{unwon.to_string(index=False, max_rows=10)}",
                stacklevel=2,
            )
        winners = winners.drop(columns=["contest", "rank", "feasible"]).reset_index(drop=True)
        if self._plan is not None:
            winners["estimator"] = pd.Series(map(self.pipeline, winners["row"]), dtype=object)
        return winners

    def scenario(self, row: int) -> Scenario:
        """Return the scenario of a row."""
        return self._record(row).scenario

    def pipeline(self, row: int) -> RepairPipeline:
        """Return the pipeline of a row, configured as it ran and unfitted."""
        self._record(row)
        if self._plan is None:
            raise ValueError(
                "Loaded results hold no code. Build the pipeline anew, for replay(pipeline=...)."
            )
        job = self._plan.jobs[self._plan.rows[int(row)].job]
        pipeline: RepairPipeline = clone(self._plan.pipelines[job.pipeline])
        return pipeline

    def traceback(self, row: int) -> str | None:
        """Return the traceback of a row that failed, or None if it did not."""
        return self._record(row).outcome.traceback

    def replay(
        self, row: int, draws: int = 1000, *, pipeline: RepairPipeline | None = None
    ) -> pd.DataFrame:
        """Simulate ordinary, unweighted experiments in one cell, from that cell's seed.

        Parameters
        ----------
        row : int
            An index of `frame`.
        draws : int, default=1000
            The number of experiments. Pipelines with one policy see the same ones.
        pipeline : RepairPipeline, optional
            Runs in place of the row's own. Loaded results need it.

        Returns
        -------
        DataFrame
            One row for each draw: the evidence, the rules' outputs, the truth and the losses.
            A metric with the name of one of those columns gets the prefix ``metric_``.
        """
        pipeline = self.pipeline(row) if pipeline is None else pipeline
        trial = make_trial(pipeline, self.scenario(row), self._options)
        return replay(trial, draws, cell_seed(self.seed, trial.scenario, trial.policy))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the table, the replicates, the seed and the versions to a JSON file."""
        run = {name: getattr(self, name) for name in ("seed", "rtol", "max_draws", "level")}
        storage.save(Path(path).expanduser(), self._table, run | {"versions": self.versions})

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a file that `save` wrote. It holds no code, and none is run."""
        table, run = storage.load(Path(path).expanduser())
        options = Options(run["seed"], run["rtol"], run["max_draws"], run["level"], {}, False)
        results = cls(options, None, ())
        results._table, results.versions = table, run["versions"]
        return results

    def _record(self, row: int) -> Record:
        records = self._table.records
        if check_count("row", row) >= len(records):
            raise IndexError(f"row must be an index of frame, below {len(records)}; got {row}.")
        return records[int(row)]

    def __repr__(self) -> str:
        statuses = Counter(record.outcome.status for record in self._table.records)
        counts = ", ".join(f"{count} {status}" for status, count in statuses.items())
        return f"Results({len(self._table.records)} rows: {counts}; seed={self.seed})"

    def _repr_html_(self) -> str:
        return f"<p>{self!r}</p>{self.frame.to_html(max_rows=20, escape=True)}"
