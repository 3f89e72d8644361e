"""The paper's claims, each held against the measured intervals."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, Self

import pandas as pd

from boxcap.reporting.comparison import Interval, ciders_by
from boxcap.reporting.document import Table
from boxcap.reporting.evidence import Evidence
from boxcap.reporting.frame import csv_text
from boxcap.reporting.results import PAPER
from boxcap.scoring.intervals import Estimate, Seeds, estimate

Rivals = Mapping[str, str]  # each with what a reader must know of it

# The two readings of the paper: `obj` from VGG16, or from the detector. Each has its own ablations.
_ABLATIONS = {
    PAPER: {
        "objects-only": "",
        "centred-mask": "centred-mask has all of the masked image but the position.",
        "jin": "jin has the position as five numbers.",
    },
    "paper-detector": {
        "detector-only": "",
        "jin-detector": "jin-detector has the position as five numbers.",
    },
}
_HEADER = ("System", "Against", "CIDEr lead", "95% interval of the lead", "Verdict")
_OTHER_BEAMS = [f"beam-{width}" for width in range(1, 9) if width != 4]


class Lead(NamedTuple):
    interval: Interval  # uncorrected
    verdict: str

    @classmethod
    def of(cls, found: Estimate, comparisons: int, floor: float, margin: float) -> Self:
        """One of a claim's comparisons. It must lie above `floor`.

        A claim needs all of them, so "ahead" is tested as it stands (an intersection-union test).
        It falls with any one, so "behind" is corrected for their number.
        """
        interval = Interval(found.value, *found.interval())
        if interval.low > floor:
            return cls(interval, "supported")
        if found.interval(comparisons)[1] < floor:
            return cls(interval, "contradicted")
        level = -margin < interval.low and interval.high < margin
        return cls(interval, "level" if level else "inconclusive")


def verdict(leads: Sequence[Lead]) -> str:
    found = {lead.verdict for lead in leads}
    return next(v for v in ("contradicted", "inconclusive", "level", "supported") if v in found)


class Reading(NamedTuple):
    """A claim, for one reading of the paper."""

    leads: dict[str, Lead]  # over each rival that is here
    whole: bool  # whether every rival is

    @property
    def verdict(self) -> str:
        found = verdict(list(self.leads.values()))
        return f"partly {found}" if found in ("supported", "level") and not self.whole else found


class Claim(NamedTuple):
    number: int
    statement: str
    readings: dict[str, Reading]
    notes: list[str]

    def comparisons(self) -> Iterator[tuple[str, str, Lead]]:
        for system, reading in self.readings.items():
            yield from ((system, rival, lead) for rival, lead in reading.leads.items())

    @property
    def table(self) -> Table:
        rows = [
            [system, rival, f"{lead.value:+z.1f}", lead.span("+"), said]
            for system, rival, (lead, said) in self.comparisons()
        ]
        verdicts = ", ".join(f"{one.verdict} for {name}" for name, one in self.readings.items())
        return Table(f"{self.number}. {self.statement}: {verdicts}", _HEADER, rows, self.notes)


def _estimates(evidence: Evidence, system: str) -> dict[str, Estimate]:
    """The system's lead over each other row, and width 4's over each other beam."""
    test, beams = evidence.test, ciders_by(evidence.scores("test", system=system), "variant")
    found = {rival: test.gap(system, rival) for rival in test.ciders}
    if "beam-4" in beams:  # Every width decodes the same models, so the seeds are paired too.
        gaps = {key: beams["beam-4"] - beams[key] for key in _OTHER_BEAMS if key in beams}
        pool = Seeds.pooled(gaps.values())
        found |= {key: estimate(gap, None, pool) for key, gap in gaps.items()}
    return found


def _for_both(rivals: Rivals) -> dict[str, Rivals]:
    return dict.fromkeys(_ABLATIONS, rivals)


def _stated(margin: float) -> Iterator[tuple[str, Mapping[str, Rivals], float]]:
    """Each claim, its rivals for each reading, and the lead that it needs."""
    grid = {"soft-attention": "The paper's system also has a COCO-trained detector on its side."}
    yield "Objects with locations beat soft attention over a grid", _for_both(grid), 0
    single = {"whole-image": "whole-image has the same decoder."}
    single |= dict.fromkeys(["nic", "deepvs", "m-rnn", "lrcn"], "")
    yield "Attention beats a single image vector", _for_both(single), 0
    yield "Captions gain from the masked images' position", _ABLATIONS, 0
    comparable = f"Comparable means at most {margin:g} CIDEr behind."
    yield "The model is comparable to ATT", _for_both({"att": comparable}), -margin
    beams = dict.fromkeys(_OTHER_BEAMS, "The lead is width 4's.")
    yield "Beam width 4 is best", _for_both(beams), 0


def claims(evidence: Evidence) -> list[Claim]:
    """Those that this experiment has rows for."""
    report = evidence.results.report
    estimates = {
        name: _estimates(evidence, name) for name in _ABLATIONS if name in evidence.test.ciders
    }
    found = []
    for number, (statement, rivals, floor) in enumerate(_stated(report.att_margin), 1):
        readings, notes = {}, list[str]()
        for system, own in estimates.items():
            if here := [name for name in rivals[system] if name in own]:
                leads = {n: Lead.of(own[n], len(here), floor, report.level_margin) for n in here}
                readings[system] = Reading(leads, len(here) == len(rivals[system]))
                notes += filter(None, map(rivals[system].get, here))
        if readings:
            found.append(Claim(number, statement, readings, list(dict.fromkeys(notes))))
    return found


def claims_csv(found: Sequence[Claim]) -> str:
    rows = [
        (claim.number, system, rival, *lead.interval, lead.verdict)
        for claim in found
        for system, rival, lead in claim.comparisons()
    ]
    columns = ["claim", "system", "against", "lead", "low", "high", "verdict"]
    return csv_text(pd.DataFrame(rows, columns=columns))


def method(evidence: Evidence) -> str:
    results = evidence.results
    seeds, synthetic = len(results.params["seeds"]), results.params["data"]["source"] == "scenes"
    return (
        "Intervals are 95% for each comparison alone, "
        + (f"and count images and {seeds} seeds. " if seeds > 1 else "and rest on one seed. ")
        + '"Contradicted" is corrected for the number of a claim\'s comparisons. "Level" means '
        + f"that the whole interval lies within {results.report.level_margin:g} CIDEr of zero."
        + (" These scenes are synthetic." if synthetic else "")
    )
