"""Systems on the same images: their intervals, their gaps to a baseline, and the table of both."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from boxcap.reporting.document import Table
from boxcap.reporting.frame import IMAGE_CIDER, means, select
from boxcap.scoring.intervals import Estimate, Seeds, estimate
from boxcap.scoring.metrics import METRICS


class Interval(NamedTuple):
    value: float
    low: float
    high: float

    @property
    def verdict(self) -> str:
        """Of a gap."""
        return "better" if self.low > 0 else "worse" if self.high < 0 else "neither"

    def __neg__(self) -> Interval:
        return Interval(-self.value, -self.high, -self.low)

    def span(self, sign: str = "") -> str:
        return f"{self.low:{sign}z.1f} to {self.high:{sign}z.1f}"


def ciders_by(frame: pd.DataFrame, column: str) -> dict[str, np.ndarray]:
    """(seeds, images), for each value of the column."""
    groups = select(frame, metric=IMAGE_CIDER).groupby(column, sort=False)
    return {
        str(name): rows["score"].to_numpy().reshape(rows["seed"].nunique(), -1)
        for name, rows in groups
    }


def cells(frame: pd.DataFrame, metrics: Sequence[str]) -> pd.DataFrame:
    """As `means`, but as text, with the standard deviation where there are several seeds."""
    over_seeds = frame.groupby(["system", "metric"], sort=False)["score"]
    spread = over_seeds.std().map(" ± {:.1f}".format, na_action="ignore").astype("str").fillna("")
    texts = (over_seeds.mean().map("{:.1f}".format) + spread).unstack()
    table = texts.reindex(index=frame["system"].unique(), columns=list(metrics))
    return table.rename_axis(index="System", columns=None)


@dataclass(frozen=True)
class Comparison:
    frame: pd.DataFrame  # of one split
    baseline: str | None

    @cached_property
    def means(self) -> pd.DataFrame:
        return means(self.frame, METRICS)

    @cached_property
    def ciders(self) -> dict[str, np.ndarray]:
        return ciders_by(self.frame, "system")

    @cached_property
    def _seeds(self) -> Seeds:
        return Seeds.pooled(self.ciders.values())

    @cached_property
    def intervals(self) -> dict[str, Interval]:
        found = {name: estimate(scores, None, self._seeds) for name, scores in self.ciders.items()}
        # No CIDEr is negative.
        return {
            name: Interval(one.value, *(max(0, end) for end in one.interval()))
            for name, one in found.items()
        }

    def gap(self, system: str, rival: str) -> Estimate:
        return estimate(self.ciders[system], self.ciders[rival], self._seeds)

    @cached_property
    def gaps(self) -> dict[str, Interval]:
        """Each other system's CIDEr less the baseline's, with intervals that hold all at once."""
        if not (rival := self.baseline):
            return {}
        found = {name: self.gap(name, rival) for name in self.ciders if name != rival}
        return {name: Interval(x.value, *x.interval(len(found))) for name, x in found.items()}

    def table(self, title: str, notes: Sequence[str] = (), marks: Mapping[str, str] = {}) -> Table:
        """`marks` follow their systems' names."""
        texts = cells(self.frame, METRICS)
        texts["CIDEr 95% interval"] = pd.Series({n: x.span() for n, x in self.intervals.items()})
        if self.gaps:
            said = {
                name: f"{gap.value:+z.1f} {gap.verdict}".removesuffix(" neither")
                for name, gap in self.gaps.items()
            }
            texts[f"CIDEr gap to {self.baseline}"] = pd.Series(said)
            corrected = ", corrected for the number of rows," * (len(said) > 1)
            rule = (
                f'A gap says "better" or "worse" only where a paired test{corrected} supports it.'
            )
            notes = [*notes, rule]
        shown = self.means.map(lambda score: round(float(score), 1))  # Values that read alike tie.
        rows, columns = np.nonzero(shown.eq(shown.max()) & (len(shown) > 1))
        best = {(int(row), METRICS[column]) for row, column in zip(rows, columns, strict=True)}
        return Table.of(title, texts.rename(lambda name: name + marks.get(name, "")), notes, best)
