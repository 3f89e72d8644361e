"""boxcap: image captioning with object detection and localization (Yang et al. 2017)."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from boxcap.captioning.captioner import Captioner

__all__ = ["Captioner"]


def __getattr__(name: str) -> Any:
    if name != "Captioner":
        raise AttributeError(name)
    from boxcap.captioning.captioner import Captioner  # It imports torch, which takes seconds.

    return Captioner
