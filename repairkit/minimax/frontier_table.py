"""The trade between learning and assessment, as one table."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd
from sklearn.base import clone

from repairkit import theory
from repairkit.assessors import CorrectedQ, PooledQ, Posterior, Projected
from repairkit.learners import ClippedMean, DiagnosticAbstention, ProjectedFallback
from repairkit.learners.allowance import allowance_holders, give_allowance
from repairkit.minimax.calibrated import Calibrated
from repairkit.minimax.lower_bounds import lower_bound
from repairkit.minimax.state_space import StateSpace
from repairkit.minimax.worst_risk import worst_case
from repairkit.model.bounds import PAPER_BOUNDS, Bounds
from repairkit.pipeline import RepairPipeline
from repairkit.validation import check_named, check_real, check_type

_COLUMNS = "eta z rule kind learning_mse assessment_mse assessment_mse_se feasible note"
_OURS = {"Calibrated SoftAbstention + Posterior": RepairPipeline(Calibrated(), Posterior())}
_PAPER = {
    "ClippedMean + PooledQ": RepairPipeline(ClippedMean(), PooledQ()),
    "ClippedMean + CorrectedQ": RepairPipeline(ClippedMean(), CorrectedQ()),
    "DiagnosticAbstention + PooledQ": RepairPipeline(DiagnosticAbstention(), PooledQ()),
    "ProjectedFallback + Projected": RepairPipeline(ProjectedFallback(), Projected()),
}


def frontier(
    etas: Iterable[float],
    m: int,
    n: int,
    k: int,
    bounds: Bounds = PAPER_BOUNDS,
    *,
    pipelines: Mapping[str, RepairPipeline] | None = None,
) -> pd.DataFrame:
    """Tabulate the lower bound, our rule, the paper's rules and its asymptotic curve against η.

    Parameters
    ----------
    etas : iterable of float
        The allowances.
    m, n, k : int
        The numbers of observational, cheap and diagnostic draws.
    bounds : Bounds, default=Bounds.paper()
        The class, with every coordinate bounded.
    pipelines : dict of str to RepairPipeline, optional
        Further pipelines. Each allowance in turn reaches their learners, as in an Evaluator.

    Returns
    -------
    DataFrame
        One row for each ``eta`` and ``rule``, with ``z`` = kη, the worst-case ``learning_mse`` and
        ``assessment_mse``, ``assessment_mse_se``, and ``feasible``. ``kind`` is "lower_bound",
        "ours", "paper", "user" or "asymptotic". Where a row has no figure, ``note`` says why.

    See Also
    --------
    repairkit.plotting.FrontierDisplay : Draws the table.
    """
    space = StateSpace(m, n, k, bounds)
    check_type("etas", etas, Iterable)
    allowances = [check_real("eta", eta, above=0) for eta in etas]
    own = check_named("pipelines", pipelines, RepairPipeline)
    rows = [_bound_row(eta, space) for eta in allowances]
    for kind, group in {"ours": _OURS, "paper": _PAPER, "user": own}.items():
        for name, pipeline in group.items():
            found = _pipeline_rows(clone(pipeline), allowances, space)
            rows += [{"kind": kind, "rule": name} | row for row in found]
    rows += [_asymptotic_row(eta, space) for eta in allowances]
    rows = [{"z": space.k * row["eta"], "feasible": True, "note": ""} | row for row in rows]
    table = pd.DataFrame(rows, columns=_COLUMNS.split())
    return table.sort_values("eta", kind="stable", ignore_index=True)


def _bound_row(eta: float, space: StateSpace) -> dict[str, Any]:
    bound = lower_bound(eta, space.m, space.n, space.k, space.bounds)
    row = {"eta": eta, "kind": "lower_bound", "rule": "Lower bound"}
    row["assessment_mse"] = bound.assessment_mse
    if math.isinf(bound.assessment_mse):
        return row | {"note": "No learner is feasible."}
    return row | {"assessment_mse_se": bound.standard_error}


def _asymptotic_row(eta: float, space: StateSpace) -> dict[str, Any]:
    row = {"eta": eta, "kind": "asymptotic", "rule": "Asymptotic curve"}
    precision = theory.auxiliary_precision(
        space.m, space.n, space.k, contamination=space.contamination, noise_unit=space.tau_min
    )
    if not theory.has_frontier(space.k, precision):
        return row | {"note": "The curve needs 1 < log(1/(k²E)) < 2k."}
    curve = theory.frontier(
        eta, space.k, precision, tau_max=space.tau_max, noise_unit=space.tau_min
    )
    return row | {"assessment_mse": curve}


def _pipeline_rows(
    pipeline: RepairPipeline, etas: list[float], space: StateSpace
) -> Iterable[dict[str, Any]]:
    learner, worst = pipeline.part("learner"), None
    for eta in etas:
        give_allowance(learner, eta)
        try:
            if worst is None or allowance_holders(learner):
                worst = worst_case(pipeline, space.m, space.n, space.k, space.bounds)
        except ValueError as refusal:
            yield {"eta": eta, "feasible": False, "note": str(refusal)}
        else:
            yield {"eta": eta, "feasible": worst.is_feasible(eta)} | vars(worst)
