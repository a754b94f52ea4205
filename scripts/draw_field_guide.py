"""Draw the field guide's pictures from synthetic ground: python scripts/draw_field_guide.py

The outlines and the words under the pictures are what Quadrat makes of them.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from quadrat.run.framing import Framer, framed
from quadrat.run.sources import list_photos
from quadrat.vision.engines import Runtime
from quadrat.vision.frames.synthetic import materials
from quadrat.vision.frames.synthetic.scene import Scene, View, draw_grass

FOLDER = Path(__file__).parent.parent / "docs" / "pictures"
SIZE, PANEL, GAP, CAPTION = (1200, 900), (360, 270), 12, 52
PIPE = materials.Material(np.array([0.95, 0.95, 0.92]), width=0.045, roundness=0.6, gloss=0.1)
WIRE = materials.Material(np.array([0.95, 0.35, 0.1]), width=0.016, roundness=0.4)
WOOD = materials.Material(np.array([0.78, 0.63, 0.42]), width=0.07, grain=0.07)


def photograph(material, sides=(70, 30), *, bars=4, hidden=0.08, **camera):
    rng = np.random.default_rng(0)
    scene = Scene(draw_grass(rng, SIZE), rng)
    scene.lay_frame(View.of_camera(SIZE, sides, **camera), [material] * bars)
    scene.overgrow(hidden)
    return Image.fromarray(scene.picture(shadow_offset=(4, 6)))


def framing_of(photo):
    with TemporaryDirectory() as folder:
        photo.save(path := Path(folder) / "photo.jpg", quality=92)
        entry = framed(list_photos(path), frame_cm=[70, 30], needs_scale=True)[0]
        return Framer(Runtime.choose("cpu", cache=False)).settle(entry).framing


def judged(photo, caption):
    framing = framing_of(photo)
    verdict = f"framing: {framing.kind}"
    if framing.outline and framing.doubt:
        verdict += ", and it asks for --frame"
    return framing.outline.drawn_on(photo) if framing.outline else photo, f"{caption}\n{verdict}"


def save_row(name, panels):
    sheet = Image.new("RGB", (len(panels) * (PANEL[0] + GAP) - GAP, PANEL[1] + CAPTION), "white")
    for place, (picture, caption) in enumerate(panels):
        left = place * (PANEL[0] + GAP)
        sheet.paste(ImageOps.pad(picture, PANEL, Image.Resampling.LANCZOS, "white"), (left, 0))
        ImageDraw.Draw(sheet).text((left + 2, PANEL[1] + 6), caption, "black", font_size=16)
    sheet.save(FOLDER / name, quality=80)


def main():
    FOLDER.mkdir(exist_ok=True)
    photo = photograph(PIPE, fill=0.8, turn=-7, tilt=(-18, 5))
    outline = framing_of(photo).outline
    steps = [
        (photo, "The photo, as taken"),
        (outline.drawn_on(photo), "The frame's inside, as found"),
        (outline.straightened(photo), "What is measured"),
    ]
    save_row("frame-steps.jpg", steps)
    good = [
        judged(photograph(WIRE, fill=0.85, turn=28), "Painted wire, turned"),
        judged(photograph(WOOD, fill=0.8, tilt=(-30, 0)), "Wood, from a slant"),
        judged(photograph(PIPE, fill=0.85, turn=4, hidden=0.35), "Pipe, partly under leaves"),
    ]
    save_row("frames-found.jpg", good)
    poor = [
        judged(photograph(PIPE, fill=1.25, turn=5), "Two sides out of view"),
        judged(photograph(PIPE, bars=3, fill=0.8, turn=-5), "One side missing or buried"),
        judged(photograph(PIPE, (50, 50), fill=0.8, turn=6), "A square frame, for a 70 x 30 cm model"),
    ]
    save_row("frames-in-doubt.jpg", poor)


if __name__ == "__main__":
    main()
