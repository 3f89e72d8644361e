import numpy as np

from boxcap.data.manifest import ImageEntry, Manifest
from boxcap.reporting.probe import probe, probe_table
from boxcap.vision.store import Store, records


def probed(noise):
    """`loc` is a noisy linear picture of the box, and `obj` has only its size."""
    rng, splits = np.random.default_rng(0), ["train"] * 60 + ["val"] * 20 + ["test"] * 80
    centres, sides = rng.uniform(0.3, 0.7, (160, 4, 2)), rng.uniform(0.1, 0.5, (160, 4, 1))
    boxes = np.concatenate([centres - sides / 2, centres + sides / 2], -1)
    loc = boxes @ rng.normal(size=(4, 400)) + rng.normal(0, noise, (160, 4, 400))
    obj = sides * rng.normal(size=400) + rng.normal(0, 0.1, (160, 4, 400))
    fields = {"boxes": boxes, "loc": loc, "obj": obj, "present": rng.random((160, 4)) < 0.9}
    manifest = Manifest([ImageEntry(n, "", s, "") for n, s in enumerate(splits)], (0, 0, 0), True)
    return probe({"regions": Store([records(fields)], {})}, manifest)


def test_the_probe_finds_position_where_it_is():
    found = probed(0.1)
    assert min(found["loc"]["r2"]) > 0.95
    assert max(found["obj"]["r2"][:2]) < 0.05 < 0.95 < found["obj"]["r2"][2]
    assert probe_table(found).title.endswith(": supported")


def test_the_probe_finds_none_in_noise():
    found = probed(100)
    assert max(found["loc"]["r2"]) < 0.05
    assert probe_table(found).title.endswith(": inconclusive")
