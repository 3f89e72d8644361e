"""The input scaling that ImageNet-trained networks expect."""

from torch import Tensor


def normalise(pixels: Tensor) -> Tensor:
    """From (batch, 3, H, W) in 0..1."""
    mean, deviation = pixels.new_tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])
    scaled: Tensor = (pixels - mean[:, None, None]) / deviation[:, None, None]
    return scaled
