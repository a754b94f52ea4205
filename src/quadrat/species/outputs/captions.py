"""Captions for maps, in a font that has their letters."""

from functools import cache

from PIL import Image, ImageDraw, ImageFont

HEIGHT = 34
_SIZE = 20


def caption(text: str, width: int) -> Image.Image:
    label = Image.new("RGB", (width, HEIGHT), "white")
    if (font := _font_with(frozenset(letter for letter in text if not letter.isascii()))) is None:
        text, font = text.encode("ascii", "backslashreplace").decode(), _font_with(frozenset())
    ImageDraw.Draw(label).text((4, 5), text, "black", font)
    return label


@cache
def _font_with(letters: frozenset[str]) -> ImageFont.FreeTypeFont | ImageFont.ImageFont | None:
    """None if no font on this computer has them all."""
    if not letters:
        return ImageFont.load_default(_SIZE)
    from matplotlib import font_manager

    upright = [font for font in font_manager.fontManager.ttflist if font.style == "normal"]
    for font in sorted(upright, key=lambda font: (font.name != "DejaVu Sans", font.weight != 400)):
        has_letters = all(font_manager.get_font(font.fname).get_char_index(ord(letter)) for letter in letters)
        if has_letters and not font.name.startswith("Last Resort"):  # which has a box for every letter
            return ImageFont.truetype(font.fname, _SIZE)
    return None
