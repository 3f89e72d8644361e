"""What every feature set in `sets/` offers. This module loads without torch."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from boxcap.data.images import Picture
from boxcap.data.manifest import Colour
from boxcap.settings import Settings
from boxcap.vision.settings import ExtractSettings
from boxcap.vision.store import records

if TYPE_CHECKING:
    import torch

    from boxcap.vision.vgg import Vgg


class Extractor:
    """Turns a picture and its detections into slots for a decoder to attend to."""

    Options: ClassVar[type[Settings]] = Settings  # the set's entry under `features` in params
    PARTS: ClassVar[tuple[str, ...]]  # float16 fields of shape (slots, width)

    def __init__(self, vgg: Vgg, options: Any) -> None:
        self.vgg, self.options = vgg, options
        self.batch_size = 8 if vgg.device.type == "cpu" else 32

    def prepare(self, picture: Picture, detections: np.void) -> np.ndarray:
        """The work on pixels. It runs on loader threads."""
        raise NotImplementedError

    def encode(self, frames: np.ndarray, detections: np.ndarray) -> dict[str, np.ndarray]:
        """PARTS, with each slot's fractional `boxes` and whether it is `present`."""
        raise NotImplementedError

    def __call__(self, frames: Sequence[np.ndarray], detections: np.ndarray) -> np.ndarray:
        return records(self.encode(np.stack(frames), detections))


def extractor_class(name: str) -> type[Extractor]:
    found: type[Extractor] = import_module(f"boxcap.vision.sets.{name}").Features
    return found


def load_extractor(encoder: Mapping[str, Any], device: torch.device) -> Extractor:
    """Rebuild the extractor that a store's or a model's `encoder` settings describe."""
    from boxcap.vision.vgg import Vgg

    red, green, blue = encoder["mean_colour"]
    blank: Colour = (red, green, blue)
    kind = extractor_class(encoder["set"])
    vgg = Vgg.pretrained(ExtractSettings.parse(encoder["extract"], "extract"), blank, device)
    return kind(vgg, kind.Options.parse(encoder["options"], f"features.{encoder['set']}"))
