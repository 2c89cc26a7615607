"""A table for print: figure ± standard error, as a Styler for HTML and LaTeX."""

import html
import math
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from decimal import ROUND_CEILING, Decimal
from typing import Any, NamedTuple, Self

import pandas as pd
from pandas.io.formats.style import Styler

from repairkit.evaluation.execution.outcome import RANKED
from repairkit.evaluation.grid.keys import is_pipeline_key
from repairkit.evaluation.grid.labels import Label
from repairkit.evaluation.results.records import Record, Records
from repairkit.validation import check_choice

#: No more digits of a figure are shown, however small its error.
_MOST_DIGITS = 4
#: Figures of these powers of ten are written out, and others get an exponent.
_PLAIN_POWERS = range(-3, _MOST_DIGITS)
_LATEX_TEXT = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    # A row that starts with one of these would be read as an argument of the \\ before it.
    | {"[": "{[}", "]": "{]}", "*": "{*}"}
)


class Markup(NamedTuple):
    """How one language writes text, mathematics, figure ± error and a power of ten."""

    text: Callable[[str], str]
    math: Callable[[str], str]
    estimate: str
    scaled: str


HTML = Markup(
    html.escape, lambda tex: rf"\({html.escape(tex)}\)", "{} ± {}", "({} ± {}) × 10<sup>{}</sup>"
)
LATEX = Markup(
    lambda text: text.translate(_LATEX_TEXT),
    "${}$".format,
    r"${} \pm {}$",
    r"$({} \pm {}) \times 10^{{{}}}$",
)


class Estimate(float):
    """A figure that knows its error and status. As a float, it can be highlighted."""

    se: float
    status: str

    @classmethod
    def of(cls, value: float, se: float, status: str) -> Self:
        """Return a figure, or NaN for one that must not be relied on."""
        estimate = cls(value if status in RANKED else math.nan)
        estimate.se, estimate.status = se, status
        return estimate

    def write(self, markup: Markup) -> str:
        """Round to the error's first digit. The error is rounded up, so it never shows as 0."""
        if self.status not in RANKED:
            return markup.text(self.status)
        remark = "" if self.status == "ok" else markup.text(f" ({self.status})")
        if self == self.se == 0:
            return "0" + remark
        if not math.isfinite(self + self.se):
            return markup.math(f"{self:g}".replace("inf", r"\infty")) + remark
        power = math.floor(math.log10(max(abs(self), self.se)))
        last_place = power - _MOST_DIGITS + 1
        if self.se:
            last_place = max(last_place, math.floor(math.log10(self.se)))
        shift = 0 if power in _PLAIN_POWERS else power
        step = Decimal(1).scaleb(last_place - shift)
        value, se = (Decimal(str(float(each))).scaleb(-shift) for each in (self, self.se))
        texts = f"{value.quantize(step):f}", f"{se.quantize(step, ROUND_CEILING):f}"
        return (markup.scaled if shift else markup.estimate).format(*texts, shift) + remark


class RiskTable(Styler):
    """A Styler whose labels stay text both in a notebook and in `to_latex`."""

    def to_latex(self, *arguments: Any, **options: Any) -> Any:
        """Return or write LaTeX, as `Styler.to_latex` does. It needs the booktabs package."""
        written = _written_in(LATEX, deepcopy(self))
        defaults = {
            "hrules": True,
            "convert_css": True,
            "sparse_index": False,
            "multicol_align": "c",
        }
        return Styler.to_latex(written, *arguments, **defaults | options)


def _written_in(markup: Markup, table: RiskTable) -> RiskTable:
    """Set a table's formats. Its data carry the labels, so that a copy has them too."""
    words, formulas = table.data.attrs["labels"], table.data.attrs["math"]

    def label(text: str) -> str:
        if text in formulas:
            return markup.math(formulas[text])
        return markup.text(words.get(text, text))

    table.format(lambda cell: cell.write(markup) if isinstance(cell, Estimate) else "")
    for axis in 0, 1:
        table.format_index(label, axis=axis).format_index_names(label, axis=axis)
    return table


def publication_table(
    records: Records,
    figures: Sequence[str],
    across: Sequence[str] | None,
    labels: Mapping[str, str],
    formulas: Mapping[str, str],
) -> RiskTable:
    """Lay out the figures by keys. See `Results.table`."""
    if not records.rows:
        raise ValueError("rows must hold at least one index of frame; got none.")
    keys, rows, values = ["pipeline", *records.keys], records.rows, records.figures()
    if across is None:
        across = ["pipeline", *filter(is_pipeline_key, keys)]
    across = [across] if isinstance(across, str) else across
    for key in across:
        check_choice("across", key, keys)
    heads = _telling_texts(rows, across)
    stubs = _telling_texts(rows, [key for key in keys if key not in across])
    cells: dict[tuple[str, ...], dict[tuple[str, ...], Estimate]] = {}
    for figure in figures or [records.layout.named("assessment")]:
        check_choice("figure", figure, records.layout.roles)
        for at, row in enumerate(rows):
            head, stub = (tuple(texts[at] for texts in each.values()) for each in (heads, stubs))
            estimate = Estimate.of(
                values[figure][at], values[f"{figure}_se"][at], row.outcome.status
            )
            cells.setdefault((figure, *head), {})[stub] = estimate
    index = list(dict.fromkeys(stub for column in cells.values() for stub in column))
    frame = pd.DataFrame(
        [[column.get(stub, math.nan) for column in cells.values()] for stub in index],
        index=pd.MultiIndex.from_tuples(index, names=list(stubs)),
        columns=pd.MultiIndex.from_tuples(cells, names=["", *heads]),
        dtype=object,
    )
    frame.attrs = {"labels": dict(labels), "math": dict(formulas)}
    return _written_in(HTML, RiskTable(frame))


def _telling_texts(rows: Sequence[Record], keys: Sequence[str]) -> dict[str, list[str]]:
    """Return the labels of the keys that the earlier ones do not settle, and at least one."""
    texts = {
        key: _written([row.name if key == "pipeline" else row.values.get(key, "") for row in rows])
        for key in keys
    }
    kept: dict[str, list[str]] = {}
    for key, column in texts.items():
        if len(set(zip(column, *kept.values(), strict=True))) > max(
            len(set(zip(*kept.values(), strict=True))), 1
        ):
            kept[key] = column
    return kept or dict(list(texts.items())[:1]) or {"": [""] * len(rows)}


def _written(values: list[Label]) -> list[str]:
    """Write numbers with the fewest digits that keep the different ones apart."""
    reals = {value for value in values if isinstance(value, float)}
    digits = next(
        n for n in range(_MOST_DIGITS, 18) if len({f"{at:.{n}g}" for at in reals}) == len(reals)
    )
    return [f"{value:.{digits}g}" if isinstance(value, float) else str(value) for value in values]
