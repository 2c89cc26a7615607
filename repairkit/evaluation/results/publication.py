"""A table for print: figure ± standard error, as a Styler for HTML and LaTeX."""

import math
from collections.abc import Mapping, Sequence
from copy import deepcopy
from functools import partial
from typing import Any

import pandas as pd
from pandas.io.formats.style import Styler

from repairkit.evaluation.grid.keys import is_pipeline_key
from repairkit.evaluation.grid.labels import Label
from repairkit.evaluation.results.markup import HTML, LATEX, MOST_DIGITS, Estimate, Markup
from repairkit.evaluation.results.records import Record, Records
from repairkit.validation import check_choice


class RiskTable(Styler):
    """A Styler whose labels stay text both in a notebook and in `to_latex`."""

    def to_html(self, *arguments: Any, **options: Any) -> Any:
        """Return or write HTML, as `Styler.to_html` does."""
        return Styler.to_html(_named_in(HTML, self), *arguments, **options)

    def to_latex(self, *arguments: Any, **options: Any) -> Any:
        """Return or write LaTeX, as `Styler.to_latex` does. It needs the booktabs package."""
        written = _written_in(LATEX, _named_in(LATEX, self))
        defaults = {
            "hrules": True,
            "convert_css": True,
            "sparse_index": False,
            "multicol_align": "c",
        }
        return Styler.to_latex(written, *arguments, **defaults | options)


def _label(markup: Markup, data: pd.DataFrame, text: str) -> str:
    """Write a label. The data carry the user's words, so that a copy of a table has them too."""
    if text in data.attrs["math"]:
        return markup.math(data.attrs["math"][text])
    return markup.text(data.attrs["labels"].get(text, text))


def _written_in(markup: Markup, table: RiskTable) -> RiskTable:
    """Set the formats of a table's cells and labels."""
    table.format(lambda cell: cell.write(markup) if isinstance(cell, Estimate) else "")
    for axis in 0, 1:
        table.format_index(partial(_label, markup, table.data), axis=axis)
    return table


def _named_in(markup: Markup, table: RiskTable) -> RiskTable:
    """Return a copy with the names of its axes written out, which pandas 2 cannot format."""
    copy, data = deepcopy(table), table.data
    index, columns = ([_label(markup, data, name) for name in axis.names] for axis in data.axes)
    copy.data = data.rename_axis(index=index, columns=columns)
    return copy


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
    heads = _informative_labels(rows, across)
    stubs = _informative_labels(rows, [key for key in keys if key not in across])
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


def _informative_labels(rows: Sequence[Record], keys: Sequence[str]) -> dict[str, list[str]]:
    """Return the labels of the keys that tell rows apart, and of one key if none does."""
    texts = {
        key: _written([row.name if key == "pipeline" else row.values.get(key, "") for row in rows])
        for key in keys
    }
    kept: dict[str, list[str]] = {}
    for key, column in texts.items():
        told_apart = len(set(zip(*kept.values(), strict=True))) or 1
        if len(set(zip(column, *kept.values(), strict=True))) > told_apart:
            kept[key] = column
    return kept or dict(list(texts.items())[:1]) or {"": [""] * len(rows)}


def _written(values: list[Label]) -> list[str]:
    """Write numbers with the fewest digits that keep the different ones apart."""
    reals = {value for value in values if isinstance(value, float)}
    digits = next(
        n for n in range(MOST_DIGITS, 18) if len({f"{at:.{n}g}" for at in reals}) == len(reals)
    )
    return [f"{value:.{digits}g}" if isinstance(value, float) else str(value) for value in values]
