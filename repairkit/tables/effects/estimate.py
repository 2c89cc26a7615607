"""From a user's tables to many effects: arms against a control, in each segment."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from repairkit.tables.effects.collector import Estimates
from repairkit.tables.effects.grid import EffectGrid
from repairkit.tables.one_population import (
    choose_population,
    population_name,
    study_fields,
)
from repairkit.tables.reading import TableRoles
from repairkit.tables.reading.agreement import dose_notes, require_agreement
from repairkit.tables.reading.many_arms import ManyArms
from repairkit.tables.reading.sample import check_units, read_rows
from repairkit.tables.standardising import Population
from repairkit.validation import Array, check_choice


@dataclass(frozen=True, kw_only=True, eq=False)
class Effects:
    """Labelled estimates from an experiment and a log.

    Attributes
    ----------
    labels : list
        The arms, the segments, or pairs of an arm and a segment.
    shares : ndarray of shape (d,)
        The share of the population that is in each effect's segment.
    experimental, observational : Estimates
        The second is None with no log.
    notes : tuple of str
        What a report must mention.
    study : dict
        The fields of a `Study`.
    """

    labels: list[Hashable]
    shares: Array
    experimental: Estimates
    observational: Estimates | None
    notes: tuple[str, ...]
    study: dict[str, Any]


def estimate_effects(
    observational: Any,
    experimental: Any,
    roles: TableRoles,
    *,
    control: Hashable | None = None,
    by: Any = None,
    population: Any = None,
    missing: str = "raise",
) -> Effects:
    """Estimate each arm's effect in each segment, exactly as for a single effect.

    All arms of a segment are standardised to that segment's whole population. An effect that a
    table cannot estimate gets a reason, and it is an error only if that table can estimate none.
    """
    check_choice("missing", missing, ("raise", "drop"))
    if control is not None and roles.experimental.treated is not None:
        raise ValueError("Give control= for arms against a control, or treated=, but not both.")
    drop, has_log = missing == "drop", observational is not None
    chosen, roles = choose_population(population, roles.segmented(by), has_log=has_log, drop=drop)
    frames = {"observational": observational} if has_log else {}
    tables = {}
    for name, frame in (frames | {"experimental": experimental}).items():
        table_roles = getattr(roles, name)
        tables[name] = ManyArms(
            read_rows(frame, name, table_roles, drop=drop), table_roles, control
        )
        check_units(tables[name].sample)
    log, experiment = tables.get("observational"), tables["experimental"]
    whole = Population.of_sample(tables[chosen].sample) if isinstance(chosen, str) else chosen
    notes = [note for table in tables.values() for note in table.sample.notes] + [*whole.notes]
    if log:
        require_agreement(log.any_arm(), experiment.any_arm())
        notes += dose_notes(log.any_arm(), experiment.any_arm())

    grid = EffectGrid(tables, whole, labels_arms=control is not None or by is None)
    for segment in grid.segments:
        grid.estimate(segment)
    for name, collector in grid.collectors.items():
        if len(collector.reasons) == len(grid.labels):
            label, reason = next(iter(collector.reasons.items()))
            raise ValueError(f"The {name} sample gives no effect at all. For {label!r}: {reason}")
    return Effects(
        labels=list(grid.labels.values()),
        shares=np.array([grid.shares.get(segment, 0.0) for _, segment in grid.labels]),
        experimental=grid.collectors["experimental"].estimates(),
        observational=grid.collectors["observational"].estimates() if log else None,
        notes=(*notes, *grid.notes()),
        study={
            **study_fields(roles, log.sample if log else None, experiment.sample),
            "population": population_name(experiment.sample, whole),
            "comparable": has_log and grid.is_comparable,
        },
    )
