"""Results in a plain JSON file. Reading one runs no code."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from repairkit.evaluation import plain_json
from repairkit.evaluation.execution.outcome import Outcome
from repairkit.evaluation.files import write_atomically
from repairkit.evaluation.grid.keys import GridKeys
from repairkit.evaluation.grid.labels import Label
from repairkit.evaluation.results.records import Layout, Record, Records
from repairkit.model.bounds import Bounds
from repairkit.model.scenario import Scenario
from repairkit.risk.trial import figures_of

FORMAT, VERSION = "repairkit.results", 2
_SAVED_OF_OUTCOME = [name for name in Outcome._fields if name not in ("spent", "warnings", "probe")]


def save(path: Path, records: Records, run: dict[str, Any]) -> None:
    """Write a header and then one row a line. An earlier file stays until this one is whole."""
    if not path.parent.is_dir():
        raise FileNotFoundError(f"path must be in a folder that exists; got {str(path)!r}.")
    header = {"format": FORMAT, "version": VERSION, "run": run, "keys": records.keys}
    header.update(layout=records.layout._asdict(), scenarios=records.scenarios)
    texts = [plain_json.dumps(header).removesuffix("}") + ', "rows": [']
    for position, row in enumerate(records.rows):
        outcome = {name: getattr(row.outcome, name) for name in _SAVED_OF_OUTCOME}
        texts += ",\n" if position else "\n", plain_json.dumps(row._asdict() | {"outcome": outcome})
    write_atomically(path, [*texts, "\n]}\n"], durable=True)


@contextmanager
def refusing_damage(path: Path) -> Iterator[None]:
    """Turn whatever a damaged file makes go wrong into one error that names the file."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError) as error:
        raise ValueError(
            f"path must be a whole file written by Results.save, in a format up to version "
            f"{VERSION}; got {str(path)!r} ({error!r})."
        ) from error


def load(path: Path) -> tuple[Records, dict[str, Any]]:
    """Return the records in a file, and the seed and options of its run."""
    content = plain_json.loads(path.read_text(encoding="utf-8"))
    if content["format"] != FORMAT or content["version"] not in range(1, VERSION + 1):
        raise ValueError(f"It is {content['format']} of version {content['version']}.")
    if content["version"] == 1:
        _upgrade_from_1(content)
    layout, rows = Layout(**content["layout"]), []
    for row in content["rows"]:
        outcome = {name: row["outcome"].get(name) for name in _SAVED_OF_OUTCOME}
        if outcome["status"] not in ("failed", "not_run"):
            outcome["figures"] = np.array(outcome["figures"], float).reshape(2 * len(layout.roles))
            outcome["replicates"] = np.array(outcome["replicates"], float).reshape(
                len(layout.paired), -1
            )
        is_labelled = all(isinstance(each, Label | int) for each in row["values"].values())
        if not (is_labelled and row["scenario"] in range(len(content["scenarios"]))):
            raise ValueError("A row has no cell.")
        rows.append(Record(**row | {"outcome": Outcome(**outcome)}))
    return Records(content["keys"], layout, content["scenarios"], rows), content["run"]


def _upgrade_from_1(content: dict[str, Any]) -> None:
    """Version 1 knew only `Scenario`, and kept a copy of its fields in each row."""
    layout = Layout.of(GridKeys(Scenario), figures_of(Scenario, content["run"]["level"], {}))
    roles = {name: layout.roles.get(name, "mean") for name in content["figures"]}
    content["layout"] = layout._asdict() | {"roles": roles}
    positions: dict[Scenario, int] = {}
    for row in content["rows"]:
        scenario = Scenario(**row["scenario"] | {"bounds": Bounds(**row["scenario"]["bounds"])})
        row["scenario"] = positions.setdefault(scenario, len(positions))
        row["in_bounds"] = scenario.in_bounds
    content["scenarios"] = [vars(scenario) for scenario in positions]
