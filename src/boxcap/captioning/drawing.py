"""The paper's Figure 2: the boxes on the photo, and each word in its box's colour."""

from importlib.metadata import distribution

from PIL import Image, ImageDraw, ImageFont

from boxcap.captioning.captioner import Caption
from boxcap.data.images import Picture

_COLOURS = ("#d55e00", "#0072b2", "#008a63", "#b0508a", "#9a7400")
_WIDTH, _MARGIN, _LINE = 640, 12, 32


def draw(picture: Picture, caption: Caption) -> Image.Image:
    """A word that looked most at no box is black."""
    scale = _WIDTH / max(picture.size)
    width, height = (max(1, round(side * scale)) for side in picture.size)
    colours = {box: _COLOURS[n % len(_COLOURS)] for n, box in enumerate(caption.boxes)}
    file = distribution("matplotlib").locate_file("matplotlib/mpl-data/fonts/ttf/DejaVuSans.ttf")
    font = ImageFont.truetype(str(file), 22)

    placed, x, y = [], float(_MARGIN), height + _MARGIN
    for word, weights in zip(caption.text.split(), caption.attention, strict=True):
        if x + font.getlength(word) > _WIDTH - _MARGIN:
            x, y = _MARGIN, y + _LINE
        region = caption.regions[weights.index(max(weights))] if weights else (0, 0, 0, 0)
        placed.append(((x, y), word, colours.get(region, "black")))
        x += font.getlength(f"{word} ")

    canvas, left = Image.new("RGB", (_WIDTH, y + _LINE + _MARGIN), "white"), (_WIDTH - width) // 2
    canvas.paste(picture.pixels.resize((width, height)), (left, 0))
    pen = ImageDraw.Draw(canvas)
    for box, colour in colours.items():
        x0, y0, x1, y1 = (side * scale for side in box)
        pen.rectangle((left + x0, y0, left + x1, y1), outline=colour, width=3)
    for corner, word, colour in placed:
        pen.text(corner, word, colour, font)
    return canvas
