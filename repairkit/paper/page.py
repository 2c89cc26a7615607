"""The report: one HTML page that needs no other file."""

from base64 import b64encode
from collections.abc import Iterable, Mapping
from html import escape
from typing import Any

from repairkit.paper.comparison import BASES, DIRECTION, NOISE, PAPER_DRAWS

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1a1a1a; background: white;
       max-width: 62rem; margin: 2rem auto; padding: 0 1rem; }
h2 { margin-top: 2.5rem; border-top: 1px solid #ccc; padding-top: 1.2rem; }
td:nth-child(2):not(:nth-last-child(2)) { white-space: nowrap; }
.table { overflow-x: auto; }
table { border-collapse: collapse; width: 100%; font-size: 0.88rem; margin: 0.6rem 0; }
th, td { text-align: left; padding: 0.3rem 0.6rem; border-bottom: 1px solid #ddd;
         font-variant-numeric: tabular-nums; vertical-align: top; }
img { max-width: 100%; max-height: 26rem; margin-top: 0.8rem; }
small { color: #555; }
.agrees { color: #005a8c; white-space: nowrap; }
.differs { color: #a33b00; font-weight: bold; white-space: nowrap; }
"""
_INTRODUCTION = f"""
<p>The source is Cheng, Liu and Xie, <i>Target-Dependent Limits of Causal Repair: A Leading-Log
Frontier in a Gaussian Model</i> (arXiv:2610.00424). We had only a summary of it, and reconstructed
most formulas so as to match its figures. Unless a suite says otherwise: c = 0, τ = 2, ζ = 0,
m = n = k³ and the paper's bounds.</p>
<p>The paper's figures carry Monte Carlo noise of 1 to 2%. So a mean must agree within {NOISE:.0%},
a logarithm within {NOISE} plus the paper's rounding, and a probability within three standard errors
of {PAPER_DRAWS:,} draws. Bands in the pictures are ±2 of our standard errors, mostly too thin to
see.</p>
"""


def render(suites: Mapping[str, Any], pictures: Mapping[str, bytes], not_run: list[str]) -> str:
    """Return the page for the manifest's entries and their PNG pictures."""
    lines = [line for entry in suites.values() for line in entry["comparisons"]]
    overview = [
        [f'<a href="#{escape(name)}">{escape(entry["title"])}</a>', _tally(entry["comparisons"])]
        for name, entry in suites.items()
    ]
    bases = [
        [basis, escape(meaning), _tally(chosen)]
        for basis, meaning in BASES.items()
        if (chosen := [line for line in lines if line["basis"] == basis])
    ]
    return "\n".join(
        [
            '<!doctype html><html lang="en"><head><meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>repairkit beside the paper</title><style>{_STYLE}</style></head><body>",
            f"<h1>repairkit beside the paper</h1><p>Of all comparisons: {_tally(lines)}</p>",
            f"<p>Not run: {escape(', '.join(not_run))}.</p>" if not_run else "",
            _INTRODUCTION,
            _table(["Basis", "What agreement is worth", "Result"], bases),
            _table(["Suite", "Result"], overview),
            *(_section(name, entry, pictures[name]) for name, entry in suites.items()),
            "</body></html>",
        ]
    )


def _section(name: str, entry: dict[str, Any], picture: bytes) -> str:
    fields = ("quantity", "expected", "measured", "tolerance", "basis")
    rows = [
        [*(escape(line[field]) for field in fields), _verdict(line)]
        for line in entry["comparisons"]
    ]
    versions = ", ".join(f"{package} {version}" for package, version in entry["versions"].items())
    method = (
        f"{entry['rows']:,} rows in {name}.csv, of which {entry['rows_short_of_rtol']} fell short "
        f"of a relative standard error of {entry['rtol']}. Seed {entry['seed']}; {versions}."
    )
    title = escape(entry["title"])
    return "\n".join(
        [
            f'<h2 id="{escape(name)}">{title}</h2><p>{escape(entry["setting"])}</p>',
            _table(["Quantity", "Source", "Ours", "Tolerance", "Basis", "Result"], rows),
            f"<p>{escape(entry['remark'])}</p>" if entry["remark"] else "",
            f'<img alt="Chart: {title}" src="data:image/png;base64,{b64encode(picture).decode()}">',
            f"<p><small>{escape(method)}</small></p>",
        ]
    )


def _table(header: list[str], rows: Iterable[list[str]]) -> str:
    """Lay out cells that are HTML already."""
    head = "".join(f"<th>{cell}</th>" for cell in header)
    body = "\n".join(f"<tr><td>{'</td><td>'.join(row)}</td></tr>" for row in rows)
    return f'<div class="table"><table><tr>{head}</tr>\n{body}</table></div>'


def _verdict(line: dict[str, Any]) -> str:
    good = "same direction" if line["basis"] == DIRECTION else "agrees"
    return _mark(line["agrees"], good if line["agrees"] else "differs")


def _mark(agrees: bool, words: str) -> str:
    kind, sign = ("agrees", "✓") if agrees else ("differs", "✗")
    return f'<span class="{kind}">{sign} {words}</span>'


def _tally(lines: list[dict[str, Any]]) -> str:
    count = sum(line["agrees"] for line in lines)
    return _mark(count == len(lines), f"{count} of {len(lines)} agree")
