"""The demo's synthetic data: scikit-image's photos, pasted in a row or a column on a texture."""

import random
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

from PIL import Image, ImageOps

from boxcap.data.dataset import Dataset, Example, by_split
from boxcap.data.layouts import Layout, describe, layouts
from boxcap.data.manifest import SPLITS, Split
from boxcap.data.settings import ScenesSettings
from boxcap.data.source import Source

_SIDE = 256
_CAPTIONS = 5
_PHOTOS = {
    "cat": "chelsea.png",
    "cup": "coffee.png",
    "astronaut": "astronaut.png",
    "photographer": "camera.png",
    "motorcycle": "motorcycle_left.png",
}
_TEXTURES = ("brick.png", "grass.png", "gravel.png")


@cache
def _bundled(name: str) -> Image.Image:
    path = distribution("scikit-image").locate_file(f"skimage/data/{name}")
    with Image.open(str(path)) as image:
        return ImageOps.fit(image.convert("RGB"), (_SIDE, _SIDE))


def _paint(layout: Layout, rng: random.Random) -> Image.Image:
    tint = Image.new("RGB", (_SIDE, _SIDE), tuple(rng.randrange(60, 230) for _ in range(3)))
    scene = Image.blend(_bundled(rng.choice(_TEXTURES)), tint, 0.75)
    slot = _SIDE // len(layout.objects)
    line = rng.randint(0, _SIDE - slot)
    for place, name in enumerate(layout.objects):
        side = rng.randint(slot * 3 // 4, slot - 4)
        along, across = (start + rng.randint(0, slot - side) for start in (place * slot, line))
        corner = (along, across) if layout.axis == "row" else (across, along)
        scene.paste(_bundled(_PHOTOS[name]).resize((side, side)), corner)
    return scene


class Scenes(Source):
    SYNTHETIC = True

    def __init__(self, settings: ScenesSettings, folder: Path) -> None:
        self.settings, self.folder = settings, folder

    def dataset(self) -> Dataset:
        rng = random.Random(self.settings.seed)
        # Each layout belongs to one split, so that no model can get a relation right from memory.
        pools: dict[Split, list[list[Layout]]] = {split: [] for split in SPLITS}
        for every in map(layouts, (2, 3)):
            rng.shuffle(every)
            held = len(every) * 3 // 20
            pools["test"].append(every[:held])
            pools["val"].append(every[held : 2 * held])
            pools["train"].append(every[2 * held :])
        splits = [split for split in SPLITS for _ in range(getattr(self.settings, split))]
        examples = []
        for number, split in enumerate(splits, 1):
            layout = rng.choice(rng.choice(pools[split]))
            captions = {number * _CAPTIONS + n: describe(layout, rng) for n in range(_CAPTIONS)}
            file = f"scenes/{number:04d}.png"
            examples.append(Example(number, file, split, captions, {"layout": layout}))
        return by_split(examples)

    def generate(self, folder: Path) -> None:
        self.folder = folder
        (folder / "scenes").mkdir(parents=True)
        for examples in self.dataset().values():
            for example in examples:
                rng = random.Random(f"{self.settings.seed} {example.id}")
                _paint(example.facts["layout"], rng).save(folder / example.file, compress_level=1)

    def read(self, file: str) -> bytes:
        return (self.folder / file).read_bytes()
