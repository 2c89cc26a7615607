"""Results in a plain JSON file. Reading one runs no code."""

import json
import math
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from repairkit.evaluation.files import write_atomically
from repairkit.evaluation.outcome import Outcome
from repairkit.evaluation.table import Record, Table
from repairkit.model.bounds import Bounds
from repairkit.model.scenario import Scenario

FORMAT, VERSION = "repairkit.results", 1


def save(path: Path, table: Table, run: dict[str, Any]) -> None:
    """Write a header and then one row a line. An earlier file stays until this one is whole."""
    header = {"format": FORMAT, "version": VERSION, "run": run}
    header.update(keys=table.keys, figures=list(table.figures))

    def texts() -> Iterator[str]:
        yield json.dumps(header, allow_nan=False).removesuffix("}") + ', "rows": ['
        for position, row in enumerate(table.records):
            yield (",\n" if position else "\n") + json.dumps(_encode(row), allow_nan=False)
        yield "\n]}\n"

    if not path.parent.is_dir():
        raise FileNotFoundError(f"path must be in a folder that exists; got {str(path)!r}.")
    write_atomically(path, texts(), durable=True)


def load(path: Path) -> tuple[Table, dict[str, Any]]:
    """Return the table in a file, and the record of its run."""
    try:
        content = json.loads(path.read_text(encoding="utf-8"))
        version = content["version"] if content["format"] == FORMAT else None
        if version == VERSION:
            records = [_decode(row) for row in content["rows"]]
            return Table(content["keys"], tuple(content["figures"]), records), content["run"]
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(
            f"path must be a whole file written by Results.save; got {str(path)!r} ({error!r})."
        ) from error
    raise ValueError(
        f"This repairkit reads {FORMAT} files of version {VERSION}; {str(path)!r} is "
        f"{content['format']} of version {content.get('version')}."
    )


def _encode(row: Record) -> dict[str, Any]:
    # JSON has no infinity, and the text "inf" could be a value in its own right.
    values = {
        key: {"float": str(at)} if isinstance(at, float) and not math.isfinite(at) else at
        for key, at in row.values.items()
    }
    scenario = vars(row.scenario) | {"bounds": asdict(row.scenario.bounds)}
    outcome = row.outcome._replace(probe=None).to_json()
    return row._asdict() | {"values": values, "scenario": scenario, "outcome": outcome}


def _decode(row: dict[str, Any]) -> Record:
    values = {
        key: float(at["float"]) if isinstance(at, dict) else at for key, at in row["values"].items()
    }
    scenario = Scenario(**row["scenario"] | {"bounds": Bounds(**row["scenario"]["bounds"])})
    outcome = Outcome.from_json(row["outcome"])
    return Record(**row)._replace(values=values, scenario=scenario, outcome=outcome)
