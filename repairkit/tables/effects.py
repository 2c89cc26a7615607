"""From a user's tables to many effects: arms against a control, in each segment."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from repairkit.tables.estimates import Collector, Estimates
from repairkit.tables.one_population import (
    choose_population,
    experimental_effect,
    observational_effect,
    population_name,
    population_notes,
    study_fields,
)
from repairkit.tables.reading import Sample, TableRoles
from repairkit.tables.reading.agreement import dose_notes, require_agreement
from repairkit.tables.reading.column import quote
from repairkit.tables.reading.many_arms import ManyArms
from repairkit.tables.reading.sample import check_units, read_rows, require_rows
from repairkit.tables.regression.specification import Rows
from repairkit.tables.segments import Segments, take_rows
from repairkit.tables.standardising import Effect, Population
from repairkit.tables.validity import no_verdict_reason
from repairkit.validation import Array, check_choice

#: Each effect is a regression of its own, which takes a millisecond or two.
MAX_EFFECTS = 20_000
#: Fewer rows than this do not describe a segment's population for an effect that was not tested.
_LEAST_POPULATION = 30
_NOTES_SHOWN = 5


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

    grid = _Grid(tables, whole, labels_arms=control is not None or by is None)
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


class _Grid:
    """Every arm in every segment that either table has."""

    def __init__(self, tables: dict[str, ManyArms], whole: Population, labels_arms: bool) -> None:
        self._tables, self._whole = tables, whole
        self._rows = {name: Segments(table.sample.segment) for name, table in tables.items()}
        self._population_rows = Segments(whole.segment).rows
        self._arms = _merged(table.arms for table in tables.values())
        self.segments = _merged(segments.labels for segments in self._rows.values())
        if (count := len(self._arms) * len(self.segments)) > MAX_EFFECTS:
            raise ValueError(
                f"The arms and segments make {count:,} effects, and the limit is {MAX_EFFECTS:,}. "
                "Merge some segments."
            )
        self.labels: dict[tuple[str, str], Hashable] = {
            (arm, segment): _label(arm_label, segment_label, labels_arms)
            for arm, arm_label in self._arms.items()
            for segment, segment_label in self.segments.items()
        }
        self.shares = {"": 1.0}
        if column := whole.segment:
            shares = whole.shares(column.values, column.n_levels)
            self.shares = dict(zip(column.keys, shares, strict=False))
        samples = [table.sample for table in tables.values()]
        overlap = len(self._arms) > 1 or any(sample.cluster for sample in samples)
        n_units = {sample.name: sample.n_units for sample in samples if overlap}
        self.collectors = {name: Collector([*self.labels.values()], n_units) for name in tables}
        self.is_comparable = True
        self._notes: dict[Hashable, list[str]] = {}

    def estimate(self, segment: str) -> None:
        """Estimate the effects of one segment in each table."""
        parts, units = {}, {}
        for name, table in self._tables.items():
            if segment in self._rows[name].rows:
                parts[name], units[name] = take_rows(table.sample, self._rows[name].rows[segment])
        population = self._population(segment, parts)
        for arm in self._arms:
            label, tested = self.labels[arm, segment], None
            try:
                pair, pair_units = self._pair("experimental", parts, arm)
                if population is None:
                    raise ValueError(f"{self._whole.name.capitalize()} has no rows in it.")
                effect = experimental_effect(pair, population, pair_units)
                if reason := no_verdict_reason(pair, effect.specification):
                    raise ValueError(reason)
                self.collectors["experimental"].add(label, effect, units)
                tested = effect
            except ValueError as error:
                self.collectors["experimental"].reasons[label] = str(error)
            observed = None
            if "observational" in self._tables:
                try:
                    observed = self._observe(parts, arm, population, tested)
                    self.collectors["observational"].add(label, observed, units)
                except ValueError as error:
                    self.collectors["observational"].reasons[label] = str(error)
            if tested and tested.population and population:
                self.is_comparable &= not (observed and observed.gaps)
                is_narrowed = tested.population.name != population.name
                narrowed = [f"The effect is for {tested.population.name}."] if is_narrowed else []
                self._notes[label] = narrowed + population_notes(tested, observed)

    def notes(self) -> list[str]:
        """Return each distinct note once, with the effects that it is about."""
        about: dict[str, list[Hashable]] = {}
        for label, notes in self._notes.items():
            for note in notes:
                about.setdefault(note, []).append(label)
        shown = [f"For {quote(labels)}: {note}" for note, labels in about.items()]
        if len(shown) > _NOTES_SHOWN:
            shown[_NOTES_SHOWN:] = [f"There are {len(shown) - _NOTES_SHOWN:,} more such notes."]
        return shown

    def _population(self, segment: str, parts: dict[str, Sample]) -> Population | None:
        whole = self._whole
        if not self.shares.get(segment):
            return None
        if whole.sample:
            return Population.of_sample(parts[whole.sample.name])
        rows = self._population_rows[segment]
        return whole if rows is None else whole.subset(rows)

    def _observe(
        self,
        parts: dict[str, Sample],
        arm: str,
        population: Population | None,
        tested: Effect | None,
    ) -> Effect:
        pair, units = self._pair("observational", parts, arm)
        if tested:
            population = tested.population
        elif not population or (population.sample and population.n_rows < _LEAST_POPULATION):
            population = Population.of_sample(parts["observational"])
        return observational_effect(pair, self._tables["experimental"].sample, population, units)

    def _pair(self, name: str, parts: dict[str, Sample], arm: str) -> tuple[Sample, Rows]:
        """Return the rows that compare one arm with the control, or say why there are none."""
        table = self._tables[name]
        if name not in parts or arm not in table.arms:
            raise ValueError(f"The {name} sample has no rows for it.")
        pair, units = take_rows(parts[name], table.rows_of(parts[name], arm))
        require_rows(name, pair.n_rows, 2, ())
        pair = table.as_two_arms(pair, arm)
        dose = pair.randomised
        if dose and dose.values.min() == dose.values.max():
            raise dose.error(f"has an empty arm: all {pair.n_rows:,} rows got the same.")
        return check_units(pair), units


def _merged(labelled: Iterable[dict[str, Any]]) -> dict[str, Any]:
    """Return the labels of all tables by key, in an order that does not depend on the rows'."""
    labels = {key: label for each in labelled for key, label in each.items()}
    try:
        return dict(sorted(labels.items(), key=lambda item: item[1]))
    except TypeError:
        return dict(sorted(labels.items()))


def _label(arm: Hashable, segment: Hashable | None, labels_arms: bool) -> Hashable:
    if segment is None:
        return arm
    return (arm, segment) if labels_arms else segment
