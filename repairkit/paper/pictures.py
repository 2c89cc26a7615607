"""The layout that the suites' pictures share, and their files."""

import io
from collections.abc import Mapping
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from repairkit.plotting import RiskDisplay

#: For the page, and for print.
FORMATS = ("png", "pdf")
_GUIDE: dict[str, Any] = {"color": "0.35", "linewidth": 1, "linestyle": "dashed", "zorder": 1.5}
_GUIDE_TEXT: dict[str, Any] = {"textcoords": "offset points", "color": "0.25", "size": "small"}


def new_figure(columns: int = 1, *, sharey: bool = False) -> tuple[Figure, Any]:
    """Return a figure and its row of axes, without pyplot, so that no window opens."""
    figure = Figure(figsize=((6.2, 4.2), (9, 4), (10, 3.8))[columns - 1], layout="constrained")
    return figure, figure.subplots(1, columns, sharey=sharey)


def risk_panels(
    frame: pd.DataFrame, x: str, ys: Mapping[str, str | None], by: Any = (), **settings: Any
) -> tuple[Figure, list[Axes]]:
    """Draw a panel for each column of ``ys``, under its label or else the usual one."""
    figure, _ = new_figure(len(ys))
    for ax, (y, label) in zip(figure.axes, ys.items(), strict=True):
        RiskDisplay.from_results(frame, x, y, by=by, ax=ax)
        ax.set(ylabel=label or ax.get_ylabel(), **settings)
    return figure, figure.axes


def share_legend(figure: Figure) -> None:
    """Replace the legends of the panels with one below them all."""
    entries: dict[str, Any] = {}
    for ax in figure.axes:
        handles, labels = ax.get_legend_handles_labels()
        entries |= zip(labels, handles, strict=True)
        if legend := ax.get_legend():
            legend.remove()
        if ax is not figure.axes[0] and ax.get_shared_y_axes().joined(ax, figure.axes[0]):
            ax.set_ylabel("")
    if entries:
        columns = 2 if len(figure.axes) == 1 and len(entries) > 3 else 4
        figure.legend(
            entries.values(), entries, loc="outside lower center", ncols=columns, frameon=False
        )


def level_guide(ax: Axes, level: float, label: str) -> None:
    """Draw a named horizontal line, such as a limit."""
    ax.axhline(level, **_GUIDE)
    ax.annotate(label, (1, level), (-2, 6), ax.get_yaxis_transform(), ha="right", **_GUIDE_TEXT)


def slope_guide(ax: Axes, rows: pd.DataFrame, power: float, label: str) -> None:
    """Draw a named line of slope ``power`` on log axes, a little below the end of some rows."""
    x, y = rows[["k", "assessment_mse"]].to_numpy(float).T
    ends = np.array([np.sqrt(x[0] * x[-1]), x[-1]])
    heights = y[-1] / 4 * (ends / x[-1]) ** power
    ax.plot(ends, heights, **_GUIDE)
    middle = float(np.sqrt(ends.prod())), float(np.sqrt(heights.prod()))
    ax.annotate(label, middle, (-3, -3), ha="right", va="top", **_GUIDE_TEXT)


def picture_files(figure: Figure) -> list[bytes]:
    """Return the picture in each of `FORMATS`. The same picture gives the same bytes."""
    share_legend(figure)
    png, pdf = io.BytesIO(), io.BytesIO()
    figure.savefig(png, format="png", dpi=130)
    figure.set_layout_engine("none")
    # Many journals refuse the Type 3 fonts that matplotlib embeds by default.
    with mpl.rc_context({"pdf.fonttype": 42}):
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return [png.getvalue(), pdf.getvalue()]
