"""What the page says first, in sentences made from the numbers."""

from collections import Counter
from collections.abc import Iterator, Sequence

from markupsafe import Markup

from boxcap.reporting.claims import Reading
from boxcap.reporting.comparison import Comparison
from boxcap.reporting.document import true_minus
from boxcap.reporting.systems import listed

_MOST_NAMED = 4


def _name(system: str) -> str:
    return Markup("<b>{}</b>").format(system)


def _best(test: Comparison) -> str:
    name = max(test.intervals, key=lambda system: test.intervals[system].value)
    found = test.intervals[name]
    verb = "scores highest, with" if len(test.intervals) > 1 else "scores"
    return f"{_name(name)} {verb} {found.value:.1f} CIDEr (95% interval {found.span()})."


def _real_gaps(test: Comparison, verdict: str) -> str:
    gaps = {name: gap.value for name, gap in test.gaps.items() if gap.verdict == verdict}
    largest = sorted(gaps, key=lambda name: -abs(gaps[name]))
    named = [f"{_name(name)} ({gaps[name]:+.1f})" for name in largest]
    if len(named) > _MOST_NAMED + 1:
        named[_MOST_NAMED:] = [f"{len(named) - _MOST_NAMED} more"]
    return f"{listed(named)} {'are' if len(gaps) > 1 else 'is'} {verdict}" if gaps else ""


def _gaps(test: Comparison) -> Iterator[str]:
    if not test.baseline or not test.gaps:
        return
    baseline = f"{_name(test.baseline)} ({test.intervals[test.baseline].value:.1f})"
    unsure = [name for name, gap in test.gaps.items() if gap.verdict == "neither"]
    if len(unsure) == len(test.gaps):
        yield f"No system differs from {baseline} by more than chance could explain."
        return
    first, *other = filter(None, (_real_gaps(test, verdict) for verdict in ("better", "worse")))
    yield ", and ".join([f"{first} than {baseline}", *other]) + "."
    if len(unsure) == 1:
        yield f"The gap of {_name(unsure[0])} could be chance."
    elif unsure:
        yield f"The other {len(unsure)} gaps could be chance."


def findings(test: Comparison) -> list[Markup]:
    """The best system, and then the gaps."""
    return [Markup(true_minus(text)) for text in (_best(test), " ".join(_gaps(test))) if text]


def grounds(reading: Reading, system: str) -> str:
    """Why a claim has its verdict."""
    if len(reading.leads) > 1:
        verdicts = [lead.verdict for lead in reading.leads.values()]
        return f"Of {len(verdicts)} comparisons, {_tally(verdicts)}."
    ((rival, (gap, _)),) = reading.leads.items()
    side, gap = ("leads", gap) if gap.value >= 0 else ("trails", -gap)
    subject = f"{system} at width 4" if rival.startswith("beam-") else system
    return f"{subject} {side} {rival} by {gap.value:.1f} ({true_minus(gap.span())})."


def _tally(verdicts: Sequence[str]) -> str:
    counts = Counter(verdicts)
    if len(counts) == 1 < len(verdicts):
        return f"{'both' if len(verdicts) == 2 else 'all'} are {verdicts[0]}"
    return listed([f"{n} {'is' if n == 1 else 'are'} {kind}" for kind, n in counts.items()])
