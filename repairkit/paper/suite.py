"""What a suite is given, and what it hands back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from repairkit import Evaluator, RepairPipeline, Results
from repairkit.paper.comparison import Comparison

#: For ``derive``: the paper's usual budget m = n = k³, and η from the scaled allowance z = kη.
CUBIC_BUDGET: dict[str, Callable[..., Any]] = {"m": lambda k: k**3, "n": lambda m: m}
ALLOWANCE: dict[str, Callable[..., Any]] = {"eta": lambda z, k: z / k}


@dataclass(frozen=True)
class SuiteRunner:
    """Measures risks for a suite, with the command's seed and workers."""

    seed: int
    n_jobs: int

    def evaluate(self, pipelines: Mapping[str, RepairPipeline], grid: Any, **more: Any) -> Results:
        """Run an Evaluator. A cell that fails stops it, so no figure can rest on part of a grid."""
        shared: dict[str, Any] = {"random_state": self.seed, "n_jobs": self.n_jobs}
        return Evaluator(pipelines, grid, on_error="raise", progress=False, **shared, **more).run()


@dataclass(frozen=True)
class Findings:
    """A suite's table, its picture, its comparisons and any remark on what it found."""

    frame: pd.DataFrame
    figure: Figure
    comparisons: list[Comparison]
    remark: str = ""


def new_figure(rows: int = 1, columns: int = 1) -> tuple[Figure, Any]:
    """Return a figure and its axes, without pyplot, so that no window opens."""
    size = (8.5, 4.2) if rows * columns == 1 else (11, 3.7 * rows)
    figure = Figure(figsize=size, layout="constrained")
    return figure, figure.subplots(rows, columns)


def rows_of(frame: pd.DataFrame, pipeline: str, **keys: Any) -> pd.DataFrame:
    """Return a pipeline's rows at the given values of grid keys."""
    wanted = pd.Series({"pipeline": pipeline, **keys})
    return frame[(frame[wanted.index] == wanted).all(axis=1)]


def largest_rows(frame: pd.DataFrame, figure: str, *keys: str) -> pd.DataFrame:
    """Return the row with the largest figure, for each pipeline and value of the keys."""
    return frame.loc[frame.groupby(["pipeline", *keys], sort=False)[figure].idxmax()]
