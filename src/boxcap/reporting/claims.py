"""The paper's claims, each held against the measured intervals."""

from collections.abc import Mapping, Sequence

from boxcap.reporting.document import Table
from boxcap.reporting.evidence import BASELINE, Evidence

Lead = tuple[float, float, float]  # by how much the claim's favourite is ahead, and its interval


def verdict(leads: Sequence[Lead], floor: float = 0) -> str:
    """Supported if every lead is surely above `floor`; contradicted if one is surely below."""
    if any(high < floor for _, _, high in leads):
        return "contradicted"
    return "supported" if all(low > floor for _, low, _ in leads) else "inconclusive"


def _claim(
    title: str, leads: Mapping[str, Lead], rivals: Sequence[str], note: str, floor: float = 0
) -> Table:
    found = {name: leads[name] for name in rivals if name in leads}
    rows = [
        [name, f"{lead[0]:+.1f}", f"{lead[1]:+.1f} to {lead[2]:+.1f}", verdict([lead], floor)]
        for name, lead in found.items()
    ]
    overall = verdict(list(found.values()), floor) if found else "not tested"
    notes = [note]
    if absent := [name for name in rivals if name not in found]:
        notes.append(f"This experiment has no comparison with {', '.join(absent)}.")
        overall = "inconclusive" if overall == "supported" else overall
    return Table(
        f"{title}: {overall}", ["Against", "CIDEr lead", "Interval", "Verdict"], rows, notes
    )


def _beam_leads(evidence: Evidence) -> dict[str, Lead]:
    keys = [f"beam-{width}" for width in range(1, 9)]
    ciders = {key: found for key in keys if (found := evidence.ciders(BASELINE, "val", key)).size}
    if (four := ciders.pop("beam-4", None)) is None:
        return {}
    # Every width decodes the same models, so the seeds are paired too.
    gaps = {key: evidence.estimate(four - other) for key, other in ciders.items()}
    return {key: (gap.value, *gap.interval(len(gaps))) for key, gap in gaps.items()}


def claims(evidence: Evidence) -> list[Table]:
    params = evidence.results.params
    leads = {name: (-gap, -high, -low) for name, (gap, low, high) in evidence.gaps.items()}
    margin, seeds = params["report"]["att_margin"], len(params["seeds"])
    method = (
        f"Leads are {BASELINE}'s. Intervals are 95% for all of the table's comparisons together, "
        + (f"and count images and {seeds} seeds." if seeds > 1 else "and rest on one seed.")
        + " These scenes are synthetic." * (params["data"]["source"] == "scenes")
    )
    return [
        Table(f"The paper's claims on {params['name']}", [], [], [method]),
        _claim(
            "1. Objects with locations beat soft attention over a grid",
            leads,
            ["soft-attention"],
            f"{BASELINE} also has fc7 and a COCO-trained detector on its side.",
        ),
        _claim(
            "2. Attention beats a single image vector",
            leads,
            ["whole-image", "nic", "deepvs", "m-rnn", "lrcn"],
            "whole-image has the same decoder. The others are the CNN-RNN rows.",
        ),
        _claim(
            "3. loc adds position",
            leads,
            ["objects-only", "centred-mask", "jin"],
            "centred-mask has all of loc but the position. jin has the position as five numbers.",
        ),
        _claim(
            "4. The model is comparable to ATT",
            leads,
            ["att"],
            f"Comparable means at most {margin:g} CIDEr behind (report.att_margin).",
            floor=-margin,
        ),
        _claim(
            "5. Beam width 4 is best",
            _beam_leads(evidence),
            [f"beam-{width}" for width in range(1, 9) if width != 4],
            f"Width 4's lead for {BASELINE}, on val, where train.beam also chose the checkpoint.",
        ),
    ]
