"""Does `loc` hold a box's position? That is another question than whether captions gain from it.

Ridge regression is fitted on train boxes, its penalty is chosen on val, and test scores it.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from boxcap.data.manifest import SPLITS, Manifest
from boxcap.reporting.comparison import Interval
from boxcap.reporting.document import Table
from boxcap.scoring.intervals import estimate
from boxcap.vision.slots import geometry
from boxcap.vision.store import Store

_IMAGES = {"train": 500, "val": 200, "test": 1500}  # at most
_PENALTIES = 10.0 ** np.arange(-3, 2.1, 0.5)  # in the vectors' mean squared length
_MASKED = "loc"
_PROBED = {_MASKED: ("regions", "loc"), "obj": ("regions", "obj"), "centred": ("centred", "loc")}


class _Boxes(NamedTuple):
    vectors: np.ndarray  # (boxes, width)
    targets: np.ndarray  # (boxes, 3) the centre's x and y, and the root of the area
    image: np.ndarray  # (boxes,)

    @classmethod
    def read(cls, store: Store, part: str, rows: Sequence[int]) -> _Boxes:
        present = store.read("present", rows)[:, :-1]  # The last slot is the whole image.
        x, y, _, _, area = geometry(store.read("boxes", rows)[:, :-1][present]).T.astype(np.float32)
        targets = np.c_[x, y, area**0.5]
        vectors = store.read(part, rows)[:, :-1][present].astype(np.float32)
        return cls(vectors, targets, present.nonzero()[0])


def unexplained(train: _Boxes, val: _Boxes, test: _Boxes) -> np.ndarray:
    """(test boxes, 3) squared errors over each target's variance, so that R² is 1 - their mean."""
    centre, mean = train.vectors.mean(0), train.targets.mean(0)
    known = train.vectors - centre
    values, basis = np.linalg.eigh(known @ known.T)  # There are fewer boxes than features.
    values, projected = values.clip(min=0)[:, None], basis.T @ (train.targets - mean)
    fits = [
        known.T @ (basis @ (projected / (values + penalty * values.mean() + 1e-12))).astype("f4")
        for penalty in _PENALTIES
    ]

    def errors(boxes: _Boxes, weights: np.ndarray) -> np.ndarray:
        missed = (boxes.vectors - centre) @ weights + mean - boxes.targets
        shares: np.ndarray = missed**2 / boxes.targets.var(0).clip(min=1e-12)
        return shares

    return errors(test, min(fits, key=lambda weights: errors(val, weights).mean()))


def _errors(stores: Mapping[str, Store], manifest: Manifest) -> Iterator[tuple[str, np.ndarray]]:
    """(test images, 3), which average as their boxes do."""
    rows = [list(islice(manifest.rows(split), _IMAGES[split])) for split in SPLITS]
    for name, (kind, part) in _PROBED.items():
        if kind in stores:
            splits = [_Boxes.read(stores[kind], part, own) for own in rows]
            if min(len(boxes.image) for boxes in splits) > 1:
                totals = np.zeros((len(rows[-1]), 3))
                np.add.at(totals, splits[-1].image, unexplained(*splits))
                yield name, totals * len(totals) / len(splits[-1].image)


def probe(stores: Mapping[str, Store], manifest: Manifest) -> dict[str, Any]:
    """For each vector, R² of x, y and size, and `loc`'s lead in the mean of the first two."""
    errors, found = dict(_errors(stores, manifest)), {}
    for name, own in errors.items() if _MASKED in errors else ():
        lead = estimate(*(each[None, :, :2].mean(-1) for each in (own, errors[_MASKED])))
        numbers = {"r2": 1 - own.mean(0), "lead": [lead.value, *lead.interval()]}
        found[name] = {key: np.round(x, 3).tolist() for key, x in numbers.items()}
    return found


def probe_table(found: Mapping[str, Any]) -> Table:
    leads = {name: Interval(*own["lead"]) for name, own in found.items() if name != _MASKED}
    said = {name: "{:+z.2f} ({:+z.2f} to {:+z.2f})".format(*lead) for name, lead in leads.items()}
    rows = [
        [name, *map("{:z.2f}".format, own["r2"]), said.get(name, "")] for name, own in found.items()
    ]
    verdicts = {lead.verdict for lead in leads.values()}
    verdict = "supported" if verdicts == {"better"} else "inconclusive"
    note = (
        "Ridge regression from a box's vector, scored on test. The lead is in the mean R² of x "
        "and y, with its 95% interval."
    ) + " centred is loc with the box moved to the middle." * ("centred" in found)
    header = ["Vector", "R² of x", "R² of y", "R² of size", "Lead of loc"]
    return Table(f"The masked image's vector holds position: {verdict}", header, rows, [note])
