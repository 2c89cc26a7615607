"""Every arm in every segment, each estimated as a single effect is."""

from collections.abc import Hashable, Iterable
from typing import Any

from repairkit.tables.effects.collector import Collector
from repairkit.tables.effects.segments import Segments, take_rows
from repairkit.tables.one_population import (
    experimental_effect,
    observational_effect,
    population_notes,
)
from repairkit.tables.reading import Sample
from repairkit.tables.reading.column import quote
from repairkit.tables.reading.many_arms import ManyArms
from repairkit.tables.reading.sample import check_units, require_rows
from repairkit.tables.regression.specification import Rows
from repairkit.tables.standardising import Effect, Population
from repairkit.tables.validity import no_verdict_reason

#: Each effect is a regression of its own, which takes a few milliseconds.
MAX_EFFECTS = 20_000
#: Fewer rows than this do not describe a segment's population for an effect that was not tested.
_LEAST_POPULATION = 30
#: A report with many segments shows only so many notes about their populations.
_NOTES_SHOWN = 5


class EffectGrid:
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
