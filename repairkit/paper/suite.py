"""What a suite is given, and what it hands back."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd
from joblib import Parallel, delayed
from matplotlib.figure import Figure

from repairkit import Bounds, Evaluator, RepairPipeline, Results
from repairkit.minimax import worst_case
from repairkit.paper.comparison import Comparison

#: For ``derive``: the paper's usual budget m = n = k³, and η from the scaled allowance z = kη.
CUBIC_BUDGET: dict[str, Callable[..., Any]] = {"m": lambda k: k**3, "n": lambda m: m}
ALLOWANCE: dict[str, Callable[..., Any]] = {"eta": lambda z, k: z / k}
#: No suite reads a worst case to better than a few percent.
_WORST_CASE_RTOL = 1e-2


class Search(NamedTuple):
    """A pipeline whose worst case is wanted, over the paper's class and with n = m."""

    name: str
    pipeline: RepairPipeline
    m: int
    k: int
    contamination: float = 0.0


@dataclass(frozen=True)
class SuiteRunner:
    """Measures risks for a suite, with the command's seed and workers."""

    seed: int
    n_jobs: int

    def evaluate(self, pipelines: Mapping[str, RepairPipeline], grid: Any, **more: Any) -> Results:
        """Run an Evaluator. A cell that fails stops it, so no figure can rest on part of a grid."""
        shared: dict[str, Any] = {"random_state": self.seed, "n_jobs": self.n_jobs}
        return Evaluator(pipelines, grid, on_error="raise", progress=False, **shared, **more).run()

    def worst_cases(self, searches: Iterable[Search]) -> pd.DataFrame:
        """Return one row for each search. Whatever a suite calls a worst case comes from here."""
        return pd.DataFrame(Parallel(self.n_jobs)(map(delayed(self._worst_case), searches)))

    def _worst_case(self, search: Search) -> dict[str, Any]:
        name, pipeline, m, k, contamination = search
        bounds = Bounds.paper(contamination)
        worst = worst_case(pipeline, m, m, k, bounds, rtol=_WORST_CASE_RTOL, random_state=self.seed)
        row = {"pipeline": name, "k": k, "m": m, "target": "gain", "status": worst.status}
        for loss in ("learning", "assessment"):
            row |= {key: getattr(worst, key) for key in (f"{loss}_mse", f"{loss}_mse_se")}
            state = getattr(worst, f"{loss}_state")
            row |= {f"{loss}_at_{key}": getattr(state, key) for key in ("c", "h", "tau", "zeta")}
        return row


@dataclass(frozen=True)
class SuiteResult:
    """A suite's table, its picture, its comparisons and any remark on what it found."""

    frame: pd.DataFrame
    figure: Figure
    comparisons: list[Comparison]
    remark: str = ""


def rows_of(frame: pd.DataFrame, pipeline: str, **keys: Any) -> pd.DataFrame:
    """Return a pipeline's rows at the given values of grid keys."""
    wanted = pd.Series({"pipeline": pipeline, **keys})
    return frame[(frame[wanted.index] == wanted).all(axis=1)]
