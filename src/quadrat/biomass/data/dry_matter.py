"""From a table's columns of masses to dry matter. A column that cannot be explained stops the run."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from quadrat.biomass.data.columns import DM_PERCENT, Kind, MassHeader, dry_share_of
from quadrat.biomass.data.missed_parts import check_no_part_is_missed
from quadrat.biomass.data.targets import TOTAL
from quadrat.biomass.data.words import OTHER_SHARES, WET_SHARES, is_plant
from quadrat.errors import QuadratError
from quadrat.io.tables.columns import Column
from quadrat.io.tables.table import Table

_DRY_SHARES = (0.07, 0.97)  # of fresh herbage, from the lushest to hay
# When looking for a column that is the sum of others: how many, and how much each one's share must vary.
_MOST_PARTS_TRIED, _LEAST_VARIATION = 4, 0.02


def rounding(grams: Any) -> Any:
    """How far rounding and reweighing may leave a sum from its parts."""
    return np.maximum(0.03 * grams, 2.0)


@dataclass(frozen=True)
class MassColumn:
    column: Column  # in the long form: the rows of one target
    header: MassHeader
    values: pd.Series[float]  # by row, in the header's `unit`
    is_settled: bool  # the user has said what it is
    formula: str  # how the values came about, for the user

    @property
    def name(self) -> str:
        return self.header.name

    def offer(self, name: str | None = None) -> str:
        """A ROLE for --column that would settle it."""
        return f"{name or self.name}_{self.column.unit or 'g'}"


class DryMatter:
    """Works out the dry masses of a cut, and checks that every other mass is accounted for."""

    def __init__(self, table: Table, columns: Sequence[MassColumn], photos: pd.Series[str]) -> None:
        self._table, self._photos = table, photos
        self._columns = [column for column in columns if column.header.kind != Kind.OTHER]

    def columns(self, components: Sequence[str]) -> list[MassColumn]:
        """With `components`, the user has chosen the parts, and other parts are passed over."""
        if components:
            wanted = (*components, TOTAL)
            self._columns = [
                replace(mass, is_settled=mass.is_settled or mass.name in components)
                for mass in self._columns
                if mass.name in wanted or mass.header.kind != Kind.CUT
            ]
        self._check_units()
        self._mark_samples_beside_a_whole_cut()
        self._take_off_containers()
        dry, fresh = self._of(Kind.CUT, fresh=False), self._of(Kind.CUT, fresh=True)
        self._check_dry_is_dry(dry, fresh)
        self._check_dry_is_whole(dry, fresh)
        dried = [column for mass in fresh if (column := self._dried(mass, dry))]
        self._check_parts(dry + dried)
        return dry + dried

    def _of(self, kind: Kind, fresh: bool | None = None) -> list[MassColumn]:
        return [
            mass
            for mass in self._columns
            if mass.header.kind == kind and fresh in (None, mass.header.is_fresh)
        ]

    def _by_photo(self, mass: MassColumn) -> pd.Series[float]:
        return mass.values.groupby(self._photos).first()

    def _doubt(self, mass: MassColumn, why: str, offers: Sequence[str]) -> NoReturn:
        if mass.column.key in self._table.headers:
            self._table.doubt(mass.column, why, offers)
        advice = "Rename it, or name the parts with --set components=A,B."
        raise QuadratError(f"{self._table.name}, target '{mass.column.header}': {why}. {advice}")

    def _check_units(self) -> None:
        """Beside a total, a number with no unit may be a score or a share, and changes no total."""
        with_unit = [mass for mass in self._columns if mass.header.unit]
        has_total = any(mass.name == TOTAL and not mass.header.is_fresh for mass in with_unit)
        for mass in self._columns:
            if mass.header.unit:
                continue
            if mass.header.kind == Kind.CONTAINER:
                self._doubt(mass, "it has no unit", ["tare_g"])
            if mass.header.kind == Kind.SUBSAMPLE:
                self._doubt(mass, "it has no unit", ["subsample_fresh_g", "subsample_dry_g"])
            if mass.is_settled or mass.name == TOTAL or not has_total:
                name = f"{mass.name}_fresh" if mass.header.is_fresh else mass.name
                as_share = ["dm_percent"] if mass.column.words in (("dm",), ("dry", "matter")) else []
                self._doubt(mass, "it has no unit", [f"{name}_g", f"{name}_kg_ha", *as_share])
        self._columns = with_unit

    def _mark_samples_beside_a_whole_cut(self) -> None:
        """A 'sample' is the cut, unless the whole cut was weighed fresh as well."""
        totals = [mass for mass in self._of(Kind.CUT, fresh=True) if mass.name == TOTAL]
        if len({mass.column.has_word("sample") for mass in totals}) == 2:
            self._columns = [
                replace(mass, header=replace(mass.header, kind=Kind.SUBSAMPLE))
                if mass.header.kind == Kind.CUT and mass.column.has_word("sample")
                else mass
                for mass in self._columns
            ]

    def _take_off_containers(self) -> None:
        containers = self._of(Kind.CONTAINER)
        masses = [mass for mass in self._columns if mass.header.kind != Kind.CONTAINER]
        if len(containers) > 1:
            self._doubt(containers[1], f"'{containers[0].column.header}' is a container too", [])
        net = []
        for mass in masses:
            if mass.header.with_container and not containers:
                self._doubt(mass, "it includes a container whose own mass is not given", [mass.offer()])
            elif mass.header.with_container:
                formula = f"({mass.formula} − {containers[0].formula})"
                mass = replace(mass, values=mass.values - containers[0].values, formula=formula)
            elif containers and not self._is_net(mass, containers[0], masses):
                state = f"{mass.name}_fresh" if mass.header.is_fresh else mass.name
                offers = [mass.offer(f"{state}_gross"), mass.offer(f"{state}_net")]
                self._doubt(mass, f"it may or may not include '{containers[0].column.header}'", offers)
            net.append(mass)
        self._columns = net

    def _is_net(self, mass: MassColumn, container: MassColumn, masses: Sequence[MassColumn]) -> bool:
        if mass.header.with_container is False or mass.header.unit != "g" or mass.is_settled:
            return True
        explains_container = any(other.header.with_container for other in masses)
        return explains_container or bool((self._by_photo(mass) < self._by_photo(container)).any())

    def _check_dry_is_dry(self, dry: Sequence[MassColumn], fresh: Sequence[MassColumn]) -> None:
        """A dry matter percentage or a dried subsample is taken in order to convert a fresh mass."""
        converters = [column.header for column in self._table.all(DM_PERCENT)]
        converters += [mass.column.header for mass in self._of(Kind.SUBSAMPLE)]
        if len(dry) == 1 and dry[0].column.has_word("weight", "wt", "mass"):
            converters += self._unexplained_percentages()
        for mass in dry if converters and not fresh else []:
            if not (mass.header.says_dry or mass.is_settled):
                offers = [mass.offer(f"{mass.name}_fresh"), mass.offer(f"{mass.name}_dry")]
                self._doubt(mass, f"beside '{converters[0]}' it could be fresh or dry", offers)

    def _unexplained_percentages(self) -> list[str]:
        return [
            column.header
            for column in self._table.columns.values()
            if column.unit == "percent" and column.values and not self._table.roles[column.header]
            if not (column.has_word(*OTHER_SHARES) or any(map(is_plant, column.words)))
        ]

    def _check_dry_is_whole(self, dry: Sequence[MassColumn], fresh: Sequence[MassColumn]) -> None:
        """Often only a subsample goes into the oven."""
        unsettled = [mass for mass in dry if not mass.is_settled]
        if not unsettled:
            return
        suspect = next((mass for mass in unsettled if mass.name == TOTAL), unsettled[0])
        offers = [suspect.offer("subsample_dry"), suspect.offer(f"{suspect.name}_dry")]
        subsamples = self._of(Kind.SUBSAMPLE)
        if subsamples and not any(mass.header.says_dry for mass in subsamples):
            why = f"it could be the dry mass of '{subsamples[0].column.header}', or of the whole cut"
            self._doubt(suspect, why, offers)
        for whole in (
            mass for mass in fresh if mass.name == TOTAL and mass.header.unit == suspect.header.unit
        ):
            added = [suspect] if suspect.name == TOTAL else dry
            share = (sum(map(self._by_photo, added)) / self._by_photo(whole)).median()
            if share < _DRY_SHARES[0] or share > _DRY_SHARES[1]:
                why = f"{share:.0%} of '{whole.column.header}' is no likely dry mass of the whole cut"
                self._doubt(suspect, why, offers)

    def _dried(self, mass: MassColumn, dry: Sequence[MassColumn]) -> MassColumn | None:
        """None for a fresh mass that is not needed, as the same thing was weighed dry."""
        if found := self._dry_share(mass.name) or self._dry_share(TOTAL):
            share, formula = found
            values = mass.values * self._photos[mass.values.index].map(share)
            return replace(mass, values=values, formula=f"{mass.formula} × {formula}")
        is_known = mass.name == TOTAL or mass.header.is_surely_a_part
        is_covered = any(TOTAL in (other.name, mass.name) for other in dry)
        if not (any(other.name == mass.name for other in dry) or (is_known and is_covered)):
            why = "it is a fresh mass, and the table has no dm_percent and no subsample weighed fresh and dry"
            self._doubt(mass, why, [])
        return None

    def _dry_share(self, name: str) -> tuple[pd.Series[float], str] | None:
        """By photo, and where it comes from."""
        table = self._table
        for column in table.all(DM_PERCENT):
            if dry_share_of(column) == name:
                percent = pd.Series(table.numbers(column.key, "%"), table.text.index)
                if column.has_word("fraction", "ratio") and percent.max() <= 1:
                    percent *= 100
                elif column.unit == "g_kg":
                    percent /= 10
                for row, value in percent[(percent <= 1) | (percent > 100)].items():
                    table.complain(
                        row, column.key, f"{value:g} is not a dry-matter percentage: for 18%, write 18"
                    )
                share = percent.groupby(self._photos).first() / 100
                if column.has_word(*WET_SHARES):
                    return 1 - share, f"(100% − '{column.header}')"
                return share, f"'{column.header}'"
        fresh, dry = (
            next((mass for mass in self._of(Kind.SUBSAMPLE, state) if mass.name == name), None)
            for state in (True, False)
        )
        if not (fresh and dry):
            return None
        for row in dry.values.index[dry.values.gt(fresh.values.reindex(dry.values.index))]:
            table.complain(row, dry.column.key, "a subsample cannot be heavier dry than fresh")
        share = self._by_photo(dry) / self._by_photo(fresh).replace(0, np.nan)
        return share, f"{dry.formula} / {fresh.formula}"

    def _check_parts(self, masses: Sequence[MassColumn]) -> None:
        totals = [mass for mass in masses if mass.name == TOTAL]
        by_name = {mass.name: mass for mass in reversed(masses) if mass.name not in (TOTAL, "gdm")}
        parts = list(reversed(by_name.values()))
        if any(self._adds_up(parts, total) for total in totals):
            return
        for mass in totals if parts else []:
            if mass.header.may_be_a_part and not mass.is_settled:
                why = f"it may be the whole cut, or the part beside {parts[0].formula}"
                self._doubt(mass, why, [mass.offer(TOTAL), mass.offer("other")])
        for mass in parts:
            if mass.is_settled:
                continue
            if not mass.header.is_surely_a_part:
                offers = [mass.offer()] if totals else [mass.offer(), mass.offer(TOTAL)]
                self._doubt(mass, "it may or may not be a part of the cut", offers)
            if within := self._summed_in(mass, [other for other in parts if other is not mass]):
                added = " + ".join(other.formula for other in within)
                self._doubt(mass, f"it equals {added}, which would then count twice", [mass.offer(TOTAL)])
        if not totals:
            check_no_part_is_missed(self._table, [mass.column for mass in parts])

    def _adds_up(self, parts: Sequence[MassColumn], whole: MassColumn, fewest: int = 1) -> bool:
        """In most of the cuts that have them all."""
        if not parts or any(part.header.unit != whole.header.unit for part in parts):
            return False
        expected = self._by_photo(whole)
        gaps = (sum(map(self._by_photo, parts)) - expected).abs().dropna()
        return len(gaps) >= fewest and (gaps <= 0.03 * expected[gaps.index] + 0.1).mean() > 0.75

    def _summed_in(self, mass: MassColumn, others: Sequence[MassColumn]) -> Sequence[MassColumn]:
        """The parts that it is a subtotal of. Masses that are always in proportion may add up by chance."""
        whole = self._by_photo(mass).replace(0, np.nan)
        others = [other for other in others if (self._by_photo(other) / whole).std() > _LEAST_VARIATION]
        for size in range(2, _MOST_PARTS_TRIED + 1):
            for parts in combinations(others, size):
                if self._adds_up(parts, mass, fewest=3):
                    return parts
        return []
