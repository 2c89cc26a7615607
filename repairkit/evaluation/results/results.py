"""What an Evaluator found."""

import html
import os
import warnings
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import pandas as pd
from pandas.io.formats.style import Styler
from sklearn.base import clone

from repairkit.evaluation.execution.measure import Options
from repairkit.evaluation.execution.seeds import cell_seed
from repairkit.evaluation.files import versions
from repairkit.evaluation.grid.workload import Workload
from repairkit.evaluation.plain_json import UnsavedObject
from repairkit.evaluation.results import comparison, ranking, storage
from repairkit.evaluation.results.frame import to_frame
from repairkit.evaluation.results.publication import publication_table
from repairkit.evaluation.results.records import Record, Records
from repairkit.evaluation.results.replay import replay
from repairkit.model.base_scenario import BaseScenario
from repairkit.model.scenario import Scenario
from repairkit.model.sign_blind import SignBlindScenario
from repairkit.model.vector_scenario import VectorScenario
from repairkit.pipeline import RepairPipeline
from repairkit.risk import Trial
from repairkit.validation import check_count

_SAVED_OPTIONS = ("seed", "rtol", "max_draws", "level")
_OUR_SCENARIOS = {kind.__name__: kind for kind in (Scenario, SignBlindScenario, VectorScenario)}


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

    See Also
    --------
    Evaluator : Computes the figures.

    Examples
    --------
    >>> from repairkit import Evaluator
    >>> from repairkit.assessors import PlugIn, Stein
    >>> pipelines = {
    ...     "plug-in": RepairPipeline(assessor=PlugIn()),
    ...     "Stein": RepairPipeline(assessor=Stein()),
    ... }
    >>> grid = {"h": [0.0], "m": [10**6], "n": [10**6], "k": [64], "eta": [0.1]}
    >>> results = Evaluator(pipelines, grid, random_state=0).run()
    >>> results.compare("plug-in").ratio.round(2).tolist()
    [0.67]
    >>> results.best().pipeline.tolist()
    ['Stein']
    """

    def __init__(
        self, records: Records, options: Options, workload: Workload | None = None
    ) -> None:
        self._records, self._options, self._workload = records, options, workload
        self.seed, self.level = options.seed, options.level
        self.rtol, self.max_draws = options.rtol, options.max_draws
        self.versions = versions()

    @cached_property
    def frame(self) -> pd.DataFrame:
        return to_frame(self._records)

    def compare(self, baseline: str, figure: str | None = None, **setting: Any) -> pd.DataFrame:
        """Set every other row beside the baseline in the same cell.

        Parameters
        ----------
        baseline : str
            The name of a pipeline.
        figure : str, optional
            Any figure or metric that is not a logarithm. By default the assessment MSE.
        **setting
            The baseline's values of pipeline parameters in the grid, as the frame shows them. Its
            other settings are then compared with it too.

        Returns
        -------
        DataFrame
            Indexed like `frame`, with the ``difference`` (row less baseline), the ``ratio`` and
            their paired standard errors. ``status`` is the worse of the two, and an unresolved
            figure is not compared. ``same_target`` is False, and ``note`` says why, where the two
            assessors were not estimating the same quantity. A grid key with the name of one of
            these columns gets the prefix ``grid_``.
        """
        figure = figure or self._records.layout.named("assessment")
        return comparison.compare(self._records, baseline, figure, setting)

    def ranking(
        self,
        figure: str | None = None,
        *,
        eta: float | None = None,
        greater_is_better: bool | None = None,
        in_bounds_only: bool = False,
    ) -> pd.DataFrame:
        """Rank the settings by their worst case over the grid's states.

        A setting is a pipeline with the parameters that it took from the grid. Settings compete
        within one budget, η and target. One is feasible if it was measured at every state, and its
        learning MSE is nowhere above η by more than two standard errors (at most 2 × ``rtol``).

        Parameters
        ----------
        figure : str, optional
            Any figure or metric. By default the assessment MSE.
        eta : float, optional
            The allowance for every setting, where the grid has none. By default it is a learner's
            own, or else that of each rival.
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
        layout = self._records.layout
        figure = figure or layout.named("assessment")
        if greater_is_better is None:
            greater_is_better = figure in layout.greater_is_better
        records = self._records if eta is None else ranking.with_allowance(self._records, eta)
        return ranking.rank(records, figure, greater_is_better, in_bounds_only, self.rtol)

    def best(self, figure: str | None = None, **options: Any) -> pd.DataFrame:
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

        Raises
        ------
        ValueError
            If learners compete with no η on a figure that never repairing would win.
        """
        ranked = self.ranking(figure, **options)
        figure = figure or self._records.layout.named("assessment")
        ranking.require_allowance(self._records, ranked, figure)
        leaders = ranked.drop_duplicates("contest")
        winners = leaders[leaders["feasible"]]
        if len(winners) < len(leaders):
            unwon = leaders.loc[~leaders["feasible"], :"target"].drop(columns="contest")
            warnings.warn(
                f"No setting is feasible in {len(unwon)} of {len(leaders)} contests, and "
                f"ranking() shows why:\n{unwon.to_string(index=False, max_rows=10)}",
                stacklevel=2,
            )
        winners = winners.drop(columns=["contest", "rank", "feasible"]).reset_index(drop=True)
        if self._workload is not None:
            winners["estimator"] = pd.Series(map(self.pipeline, winners["row"]), dtype=object)
        return winners

    def table(
        self,
        *figures: str,
        rows: Iterable[int] | None = None,
        across: Sequence[str] | None = None,
        labels: Mapping[str, str] | None = None,
        math: Mapping[str, str] | None = None,
    ) -> Styler:
        r"""Return a table for print, with each figure ± its standard error.

        Parameters
        ----------
        *figures : str
            Any figures or metrics. By default the assessment MSE.
        rows : list of int, optional
            Indices of `frame`, such as ``frame.query("k == 64").index``. By default all.
        across : list of str, optional
            The keys that make the columns: by default ``pipeline`` and its parameters. The others
            make the rows, leaving out those that are constant or follow from earlier ones.
        labels, math : dict of str to str, optional
            Words, or LaTeX mathematics such as ``{"eta": r"\eta"}``, to show in place of the name
            of a key, a pipeline or a figure. All but ``math`` stays text.

        Returns
        -------
        pandas.io.formats.style.Styler
            A notebook shows it, and ``to_latex()`` writes it. Any status but ``ok`` is shown.
        """
        chosen = range(len(self._records.rows)) if rows is None else rows
        records = self._records._replace(rows=[self._record(row) for row in chosen])
        return publication_table(records, figures, across, labels or {}, math or {})

    def scenario(self, row: int) -> BaseScenario:
        """Return the scenario of a row."""
        position = self._record(row).scenario
        if self._workload is not None:
            scenario, prior, _ = self._workload.situations[position]
            if prior:
                raise ValueError(
                    f"Row {row} has a prior on {', '.join(prior)}, so no one scenario."
                )
            return scenario
        fields, kind = self._records.scenarios[position], self._options.scenario
        if kind is None or any(isinstance(value, UnsavedObject) for value in fields.values()):
            raise ValueError(
                f"Loaded results hold no code. To rebuild a {self._records.layout.scenario}, its "
                f"fields must be plain data, and Results.load needs the class as scenario=."
            )
        return kind(**fields)

    def pipeline(self, row: int) -> RepairPipeline:
        """Return the pipeline of a row, configured as it ran and unfitted."""
        self._record(row)
        if self._workload is None:
            raise ValueError(
                "Loaded results hold no code. Build the pipeline anew, for replay(pipeline=...)."
            )
        job = self._workload.rows[int(row)].job
        pipeline: RepairPipeline = clone(self._workload.pipelines[job.pipeline])
        pipeline.learner = pipeline.learner_for(self._workload.situations[job.situation].scenario)
        pipeline.set_params(**{name: pipeline.part(name) for name in pipeline.parts})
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
        trial = Trial(pipeline, self.scenario(row), metrics=self._options.metrics, level=self.level)
        size = check_count("draws", draws, at_least=1)
        return replay(trial, size, cell_seed(self.seed, trial.scenario, pipeline))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the table, the replicates, the seed and the versions to a JSON file."""
        run = {name: getattr(self, name) for name in (*_SAVED_OPTIONS, "versions")}
        storage.save(Path(path).expanduser(), self._records, run)

    @classmethod
    def load(
        cls, path: str | os.PathLike[str], *, scenario: type[BaseScenario] | None = None
    ) -> Self:
        """Read a file that `save` wrote. It holds no code, and none is run.

        A ``scenario`` class of your own is needed only by the methods `scenario` and `replay`.
        """
        path = Path(path).expanduser()
        with storage.refusing_damage(path):
            records, run = storage.load(path)
            scenario = scenario or _OUR_SCENARIOS.get(records.layout.scenario)
            options = {name: run[name] for name in _SAVED_OPTIONS}
            results = cls(records, Options(**options, scenario=scenario, metrics={}, raises=False))
            results.versions = run["versions"]
            # Using the records once brings damage to light here, and not in some later call.
            results.frame = to_frame(records)
            results.ranking()
        return results

    def _record(self, row: int) -> Record:
        rows = self._records.rows
        if check_count("row", row) >= len(rows):
            raise IndexError(f"row must be an index of frame, below {len(rows)}; got {row}.")
        return rows[int(row)]

    def __repr__(self) -> str:
        statuses = Counter(row.outcome.status for row in self._records.rows)
        counts = ", ".join(f"{count} {status}" for status, count in statuses.items())
        return f"Results({len(self._records.rows)} rows: {counts}; seed={self.seed})"

    def _repr_html_(self) -> str:
        return f"<p>{html.escape(repr(self))}</p>{self.frame.to_html(max_rows=20, escape=True)}"
