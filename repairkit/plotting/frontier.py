"""The trade between learning and assessing."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from repairkit.plotting import style
from repairkit.plotting.frames import check_frame

_COLUMNS = ("eta", "rule", "kind", "assessment_mse", "feasible")
_LIMIT_STYLES: dict[str, dict[str, Any]] = {
    "lower_bound": {"color": "black", "marker": "_", "linewidth": 2},
    "asymptotic": {"color": style.GREY, "marker": "+", "linestyle": "dotted"},
}
_HOLLOW: dict[str, Any] = {"linestyle": "none", "markerfacecolor": "none", "markersize": 7}


@dataclass(eq=False, repr=False)
class FrontierDisplay:
    """Each rule's worst assessment MSE against the allowance η, above the lower bound.

    A hollow marker is a rule that breaks that allowance, so the bound does not apply to it.

    Parameters
    ----------
    table : DataFrame
        The result of `repairkit.minimax.frontier`.

    Attributes
    ----------
    ax_, figure_ : Axes, Figure
        Where it was drawn.
    lines_ : list of Line2D
        One for each rule, through its feasible points.

    See Also
    --------
    repairkit.minimax.frontier : Computes the table.

    Examples
    --------
    A table that was saved earlier will do, if it has these columns.

    >>> table = pd.DataFrame(
    ...     {"eta": [0.1, 0.2], "assessment_mse": [0.02, 0.01], "feasible": [False, True]}
    ... ).assign(rule="my rule", kind="user")
    >>> FrontierDisplay.from_table(table).lines_[0].get_ydata().tolist()
    [nan, 0.01]
    """

    table: pd.DataFrame

    @classmethod
    def from_table(cls, table: pd.DataFrame, *, ax: Axes | None = None) -> Self:
        """Draw a frontier.

        Parameters
        ----------
        table : DataFrame
            The result of `repairkit.minimax.frontier`, for one budget.
        ax : Axes, optional
            Where to draw. By default a new figure.

        Returns
        -------
        FrontierDisplay
        """
        table = check_frame("table", table, _COLUMNS)
        if table.duplicated(["rule", "eta"]).any():
            raise ValueError("table must have one row for each rule and eta; got repeated ones.")
        return cls(table).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw on ``ax``, or on a new figure, and return this display."""
        (ax,) = style.panels(ax, 1, (8.5, 4.4))
        risk = self.table["assessment_mse"].astype(float)
        table = self.table.assign(risk=risk.where(np.isfinite(risk) & (risk > 0)))
        rules = list(table.loc[~table["kind"].isin(_LIMIT_STYLES), "rule"].unique())
        self.lines_ = []
        for (rule, kind), rows in table.groupby(["rule", "kind"], sort=False):
            rows = rows.sort_values("eta")
            if rows["risk"].isna().all():
                continue
            look = _LIMIT_STYLES.get(kind) or style.series_style(rules.index(rule))
            feasible = rows["feasible"].astype(bool)
            label = style.as_text(rule)
            self.lines_ += ax.plot(rows["eta"], rows["risk"].where(feasible), label=label, **look)
            ax.plot(rows["eta"], rows["risk"].mask(feasible), **(look | _HOLLOW))
        if table.loc[~table["feasible"].astype(bool), "risk"].notna().any():
            ax.plot([], [], "o", color=style.GREY, fillstyle="none", label="hollow: breaks η")
        style.choose_scales(ax, table["eta"], table["risk"])
        self._shade_below(ax, table[table["kind"] == "lower_bound"].sort_values("eta"))
        style.finish_chart(ax, "Allowance η on the learning MSE", "Worst-case assessment MSE")
        self.ax_, self.figure_ = ax, ax.figure
        return self

    @staticmethod
    def _shade_below(ax: Axes, bound: pd.DataFrame) -> None:
        if bound["risk"].count() > 1:
            limits = ax.get_ylim()
            label = "no feasible rule gets here"
            # A bound at one η holds at every smaller η too, and says nothing of a larger one.
            ax.fill_between(
                bound["eta"], limits[0], bound["risk"], step="pre", color="0.88", lw=0, label=label
            )
            ax.set_ylim(limits)
