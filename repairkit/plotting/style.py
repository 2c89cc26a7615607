"""The look that all displays share. Nothing here touches matplotlib's global settings."""

import textwrap
from collections.abc import Collection
from numbers import Real
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

#: Okabe and Ito's palette for colour-blind readers, without its yellow, which is faint on white.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
BLUE, VERMILION = COLOURS[:2]
GREY = "#666666"
#: Blue to red through white, which keeps its order under every common colour blindness.
DIVERGING = "RdBu_r"
#: Eight markers and seven colours give 56 different pairs.
_MARKERS = "osD^vPX*"
_AXIS_LABELS = {
    "assessment_mse": "Assessment MSE",
    "learning_mse": "Learning MSE",
    "learning_ratio": "Learning MSE / η",
    "mean_gain": "Mean gain",
    "harm_probability": "Probability of harm",
    "log_wrong_sign_mse": "Log wrong-sign MSE",
    "coverage": "Coverage of the gain interval",
    "interval_width": "Width of the gain interval",
    "c": "Observational coefficient c",
    "h": "Confounding bias h",
    "tau": "Observational noise variance τ",
    "zeta": "Contamination ζ",
    "m": "Observational draws m",
    "n": "Cheap draws n",
    "k": "Diagnostic draws k",
    "eta": "Allowance η",
}


def as_text(label: object, width: int = 44) -> str:
    """Wrap a user's label so that it shows as typed.

    matplotlib reads ``$`` as math, and leaves a label that starts with ``_`` out of the legend.
    """
    text = textwrap.fill(str(label), width).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def axis_label(key: str) -> str:
    """Return the words for a column of results."""
    return as_text(_AXIS_LABELS.get(key, key))


def format_values(values: Collection[Any]) -> list[str]:
    """Return the values of a grid key in a few characters, and in more if two would read alike."""
    short, exact = ([_format_value(at, form) for at in values] for form in ("g", ""))
    return short if len(set(short)) == len(set(exact)) else exact


def _format_value(value: Any, form: str) -> str:
    if isinstance(value, bool) or not isinstance(value, Real):
        return str(value)
    return "n/a" if value != value else format(value, form)


def series_style(position: int) -> dict[str, Any]:
    """Return a colour and a marker, so that no reader has to rely on colour alone."""
    marker = _MARKERS[position % len(_MARKERS)]
    return {"color": COLOURS[position % len(COLOURS)], "marker": marker, "markersize": 6}


def panels(ax: Any, count: int, size: tuple[float, float], **layout: Any) -> list[Axes]:
    """Return the axes that the user gave, or those of a new figure."""
    if ax is None:
        layout = {"ncols": count} | layout
        _, grid = plt.subplots(figsize=size, layout="constrained", squeeze=False, **layout)
        for spare in grid.flat[count:]:
            spare.remove()
        return list(grid.flat[:count])
    given = list(np.ravel(ax))
    if len(given) != count or not all(isinstance(each, Axes) for each in given):
        raise ValueError(f"ax must be None or {count} matplotlib Axes; got {ax!r:.80}.")
    return given


def choose_scales(ax: Axes, x: Any, y: Any) -> None:
    """Make an axis logarithmic if its values are positive and span a wide range."""
    for values, set_scale in ((x, ax.set_xscale), (y, ax.set_yscale)):
        finite = np.asarray(values, dtype=float)
        finite = finite[np.isfinite(finite)]
        if finite.size and 0 < 10 * finite.min() < finite.max():
            set_scale("log", base=10 if np.any(np.log2(finite) % 1) else 2)


def finish_chart(ax: Axes, xlabel: str, ylabel: str) -> None:
    """Label a line chart, with the legend beside it if the figure will make room for that."""
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.grid(color="0.92")
    ax.set_axisbelow(True)
    ax.spines[["top", "right"]].set_visible(False)
    beside = {"loc": "upper left", "bbox_to_anchor": (1.01, 1), "frameon": False}
    place: dict[str, Any] = beside if ax.figure.get_constrained_layout() else {}
    ax.legend(fontsize="small", handlelength=3.2, **place)
