"""Where a learner keeps its allowance."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm

from repairkit.plotting import style
from repairkit.plotting.frames import levels, results_frame

_RATIO = "learning_ratio"
_MAX_TICKS = 12
_PANELS_IN_A_ROW = 3


@dataclass(eq=False, repr=False)
class FeasibilityDisplay:
    """Heat maps of learning MSE / η over two grid keys. Red cells break the allowance.

    Each cell is the largest over all other keys, and is grey if any row behind it has no figure.
    Create it with `from_results`.

    Parameters
    ----------
    ratios : dict of str to DataFrame
        For each pipeline, the ratios, with the values of y as index and those of x as columns.
    x, y : str
        The names of the two axes.

    Attributes
    ----------
    axes_, figure_ : list of Axes, Figure
        Where it was drawn, with one panel for each pipeline.
    images_ : list of AxesImage
        The heat maps, which share one colour scale.

    See Also
    --------
    repairkit.minimax.worst_case : The worst case over the whole class, and not over a grid.

    Examples
    --------
    >>> from repairkit import Evaluator, RepairPipeline
    >>> grid = {"h": [0, 0.3], "m": [4096], "n": [4096], "k": [4, 64], "eta": [0.1]}
    >>> results = Evaluator({"mean": RepairPipeline()}, grid, random_state=0).run()
    >>> FeasibilityDisplay.from_results(results, x="h", y="k").ratios["mean"].round(1)
        0.0  0.3
    4   5.0  5.1
    64  0.3  0.3
    """

    ratios: dict[str, pd.DataFrame]
    x: str
    y: str

    @classmethod
    def from_results(cls, results: Any, x: str, y: str, *, ax: Any = None) -> Self:
        """Draw one heat map for each pipeline that has an allowance.

        Parameters
        ----------
        results : Results or DataFrame
            The results, or some rows of their frame.
        x, y : str
            Two grid keys.
        ax : Axes or list of Axes, optional
            One for each heat map. By default a new figure.

        Returns
        -------
        FeasibilityDisplay
        """
        frame = results_frame(results, x=x, y=y)
        if _RATIO not in frame or frame[_RATIO].isna().all():
            raise ValueError(
                "results must hold learning MSE / η; got none. Put eta in param_grid or derive."
            )
        ratios = {}
        for pipeline, rows in frame.groupby("pipeline", sort=False):
            if rows["eta"].notna().any():
                (across, columns), (up, index) = levels(rows[x]), levels(rows[y])
                cells = rows[_RATIO].groupby([up, across]).agg(pd.Series.max, skipna=False)
                ratios[pipeline] = pd.DataFrame(cells.unstack().to_numpy(), index, columns)
        return cls(ratios, x=x, y=y).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on one Axes for each pipeline, or on a new figure, and return this display."""
        count = len(self.ratios)
        nrows = math.ceil(count / _PANELS_IN_A_ROW)
        ncols = math.ceil(count / nrows)
        axes = style.panels(ax, count, (1.4 + 4.2 * ncols, 3.8 * nrows), ncols=ncols, nrows=nrows)
        largest = np.nanmax([ratios.max(axis=None) for ratios in self.ratios.values()])
        # The scale is centred on 1 and reaches the largest ratio, within legible limits.
        reach = float(np.clip(largest, 8, 1e3))
        norm = LogNorm(1 / reach, reach)
        self.images_ = [
            self._draw(panel, name, ratios, norm)
            for panel, (name, ratios) in zip(axes, self.ratios.items(), strict=True)
        ]
        self.axes_, self.figure_ = axes, axes[0].figure
        step = 2 ** math.ceil(math.log2(reach) / 4)
        bar = self.figure_.colorbar(
            self.images_[0],
            ax=axes,
            label="Largest learning MSE / η",
            extend="both",
            ticks=float(step) ** np.arange(-4, 5),
            format="%.3g",
        )
        bar.minorticks_off()
        bar.ax.axhline(1, color="black", linewidth=1)
        return self

    def _draw(self, ax: Axes, name: str, ratios: pd.DataFrame, norm: LogNorm) -> Any:
        values = ratios.to_numpy()
        # A ratio of 0 has no logarithm, and would be taken for a missing cell.
        shown = np.clip(values, norm.vmin, norm.vmax)
        colours = colormaps[style.DIVERGING].with_extremes(bad="0.6")
        image = ax.imshow(shown, cmap=colours, norm=norm, origin="lower", aspect="auto")
        for axis, labels in ((ax.xaxis, ratios.columns), (ax.yaxis, ratios.index)):
            ticks = range(0, len(labels), math.ceil(len(labels) / _MAX_TICKS))
            texts = style.format_values(labels[ticks])
            axis.set_ticks(ticks, [style.as_text(text, 18) for text in texts])
        if sum(len(tick.get_text()) + 1 for tick in ax.get_xticklabels()) > 36:
            ax.tick_params(axis="x", labelrotation=90)
        ax.set(title=style.as_text(name), xlabel=style.axis_label(self.x))
        ax.set_ylabel(style.axis_label(self.y))
        for (row, column), value in np.ndenumerate(values if max(values.shape) <= 10 else []):
            is_dark = not math.isnan(value) and abs(norm(shown[row, column]) - 0.5) > 0.3
            weight = "bold" if value > 1 else "normal"
            look = {"color": "white" if is_dark else "black", "weight": weight}
            ax.text(column, row, _format_ratio(value), look, size=8, ha="center", va="center")
        return image


def _format_ratio(value: float) -> str:
    if math.isnan(value):
        return "n/a"
    # Round a breach up, so that it never reads as 1.
    return f"{max(value, 1.01):.3g}" if value > 1 else f"{value:.2f}"
