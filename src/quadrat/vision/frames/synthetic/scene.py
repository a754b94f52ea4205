"""Lays a frame on a picture of the ground, as a camera above it would see it."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator

from quadrat.vision.frames.synthetic.materials import Material, noise

_SUBPIXEL = 4  # bits of the coordinates that OpenCV draws with


@dataclass(frozen=True)
class View:
    """Where a frame lies in a picture. On the ground, its inside runs from (0, 0) to `sides`."""

    sides: tuple[float, float]
    to_picture: np.ndarray  # a homography

    @classmethod
    def of_camera(
        cls,
        size: tuple[int, int],
        sides: tuple[float, float],
        *,
        fill: float = 0.75,
        turn: float = 0.0,
        tilt: tuple[float, float] = (0.0, 0.0),
        shift: tuple[float, float] = (0.0, 0.0),
        focal_35mm: float = 26.0,
    ) -> View:
        """Angles are in degrees. The frame spans about `fill` of the picture.

        `shift`, from -1 to 1, moves it through the room that is left.
        """
        focal = focal_35mm * np.hypot(*size) / np.hypot(36, 24)
        lens = np.array([[focal, 0, size[0] / 2], [0, focal, size[1] / 2], [0, 0, 1]])
        rotation = cv2.Rodrigues(np.radians([*tilt, 0.0]))[0] @ cv2.Rodrigues(np.radians([0.0, 0.0, turn]))[0]
        centred = np.array([[1, 0, -sides[0] / 2], [0, 1, -sides[1] / 2], [0, 0, 1]])
        position = np.array([0, 0, 2 * max(sides) * focal / min(size)])
        for _ in range(8):  # step closer and sideways until the frame sits as asked
            view = cls(sides, lens @ np.column_stack([rotation[:, :2], position]) @ centred)
            low, high = view.corners.min(axis=0), view.corners.max(axis=0)
            wanted = (size + np.multiply(shift, np.maximum(size - (high - low), 0))) / 2
            position[:2] += (wanted - (low + high) / 2) * position[2] / focal
            position *= (np.max((high - low) / size) / fill) ** 0.7
        return view

    def project(self, points: np.ndarray) -> np.ndarray:
        return cv2.perspectiveTransform(np.array(points, np.float64)[None], self.to_picture)[0]

    @property
    def ground_corners(self) -> np.ndarray:
        return np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * self.sides

    @property
    def corners(self) -> np.ndarray:
        """The inside corners, in pixels."""
        return self.project(self.ground_corners)


class Scene:
    """The ground, and a layer of bars over it."""

    def __init__(self, ground: np.ndarray, rng: Generator) -> None:
        self.ground, self.rng = ground, rng
        self.shape = (ground.shape[0], ground.shape[1])
        self.paint = np.zeros((*self.shape, 4), np.uint8)  # RGBA, premultiplied
        self.bars = np.zeros(self.shape, np.uint8)  # 255 on a bar, hidden or not

    def lay_bar(
        self, view: View, start: np.ndarray, end: np.ndarray, material: Material, *, marked: bool = True
    ) -> None:
        """Between two points on the ground. A bar that is not `marked` stays out of `bars`."""
        length = float(np.hypot(*(end - start)))
        width = material.width * float(np.sqrt(np.prod(view.sides)))
        aside = np.array([start[1] - end[1], end[0] - start[0]]) / length * 1.5 * width
        quad = view.project(np.array([start - aside, end - aside, end + aside, start + aside]))
        low = np.maximum(quad.min(axis=0).astype(int) - 2, 0)
        high = np.minimum(quad.max(axis=0).astype(int) + 3, self.shape[::-1])
        along, across = (int(np.clip(np.hypot(*(quad[n] - quad[0])) * 1.2, 5, 6000)) for n in (1, 3))
        if (high <= low).any():
            return
        strip = material.strip(self.rng, max(across, 18), along, length / width)
        strip[..., :3] *= strip[..., 3:]
        strip = cv2.resize((strip * 255).astype(np.uint8), (along, across), interpolation=cv2.INTER_AREA)
        edges = np.array([(0, 0), (along, 0), (along, across), (0, across)], np.float32) - 0.5
        warp = cv2.getPerspectiveTransform(edges, (quad - low - 0.5).astype(np.float32))
        bar = cv2.warpPerspective(strip, warp, (high - low).tolist())
        box = np.s_[low[1] : high[1], low[0] : high[0]]
        clear = cv2.cvtColor(255 - bar[..., 3], cv2.COLOR_GRAY2RGBA)
        clear[..., 3] = clear[..., 0]
        self.paint[box] = cv2.add(bar, cv2.multiply(self.paint[box], clear, scale=1 / 255))
        if marked:
            self.bars[box] = np.maximum(self.bars[box], bar[..., 3])

    def lay_frame(self, view: View, materials: list[Material], overshoot: float = 0.0) -> None:
        """A material for each side. Ends pass the corners by up to `overshoot` of a side, or fall short."""
        corners = view.ground_corners
        unit = np.sqrt(np.prod(view.sides))
        for side in self.rng.permutation(len(materials)):
            start, end = corners[side], corners[(side + 1) % 4]
            forward = (end - start) / np.hypot(*(end - start))
            width = materials[side].width * unit
            outward = np.array([forward[1], -forward[0]]) * width / 2
            before, after = width + overshoot * unit * self.rng.uniform(-0.4, 1, 2)
            ends = start + outward - forward * before, end + outward + forward * after
            self.lay_bar(view, *ends, materials[side])

    def lay_elbows(self, view: View, material: Material, elbow: Material) -> None:
        """The fittings that join four pipes."""
        width = material.width * np.sqrt(np.prod(view.sides))
        elbow = replace(elbow, width=material.width * 1.25, crookedness=0.0)
        for corner in view.ground_corners:
            outward = np.sign(corner - np.array(view.sides) / 2)
            joint = corner + outward * width / 2
            for arm in np.diag(outward):
                self.lay_bar(view, joint + arm * width * 0.55, joint - arm * width * 2, elbow)

    def lay_strings(self, view: View, material: Material, cells: int) -> None:
        for share in np.arange(1, cells) / cells:
            for ends in ([(share, 0), (share, 1)], [(0, share), (1, share)]):
                start, end = np.array(ends) * view.sides
                self.lay_bar(view, start, end, material, marked=False)

    def overgrow(self, share: float) -> None:
        """Let the ground's own leaves, its greener and brighter parts, hide about this share of the bars."""
        red, green, blue = cv2.split(self.ground.astype(np.float32))
        leafy = green * self.rng.uniform(1.2, 2.5) - red * 0.7 - blue * 0.5
        leafy -= cv2.blur(leafy, (max(self.shape) // 25,) * 2)
        leafy /= leafy[::4, ::4].std() + 1
        leafy += self.rng.uniform(0.3, 1.5) * noise(self.rng, self.shape, (self.rng.uniform(4, 20),) * 2)
        level = np.quantile(leafy[::4, ::4], 1 - share)
        seen = np.clip((level - leafy) * 4 + 0.5, 0, 1).astype(np.float32)
        self.paint = cv2.multiply(self.paint, cv2.merge([seen] * 4), dtype=cv2.CV_8U)

    def picture(self, shadow: float = 0.4, shadow_offset: tuple[float, float] = (2, 3)) -> np.ndarray:
        opacity = self.paint[..., 3].astype(np.float32) / 255
        moved = np.array([[1, 0, shadow_offset[0]], [0, 1, shadow_offset[1]]], np.float32)
        softness = 0.5 + np.hypot(*shadow_offset) * self.rng.uniform(0.05, 0.4)
        shade = cv2.GaussianBlur(cv2.warpAffine(opacity, moved, self.shape[::-1]), (0, 0), softness)
        light = (1 - shadow * shade) * (1 - opacity)
        ground = cv2.multiply(self.ground, cv2.merge([light] * 3), dtype=cv2.CV_8U)
        return cv2.add(ground, cv2.cvtColor(self.paint, cv2.COLOR_RGBA2RGB))


def draw_blades(picture: np.ndarray, rng: Generator, roots: np.ndarray, colours: np.ndarray) -> None:
    """A curved blade of grass across each of these points."""
    steps = np.linspace(-0.5, 0.5, 6)[:, None]
    unit = max(picture.shape) / 500
    for root, shade in zip(roots, colours, strict=True):
        reach = rng.normal(0, 25 * unit, 2)
        points = root + steps * reach + steps**2 * rng.normal(0, 15 * unit, 2)
        line = (points * 2**_SUBPIXEL).astype(np.int32)
        thickness = max(1, round(unit * rng.choice([0.7, 1, 1, 2, 3])))
        cv2.polylines(picture, [line], False, shade.tolist(), thickness, cv2.LINE_AA, _SUBPIXEL)


def draw_grass(rng: Generator, size: tuple[int, int]) -> np.ndarray:
    """Plain synthetic ground: green and dry blades on soil."""
    shape = (size[1], size[0])
    soil = np.array([88, 68, 50]) * (1 + 0.15 * noise(rng, shape, (90, 120)))[..., None]
    ground = soil.clip(0, 255).astype(np.uint8)
    blades = 5000
    is_dry = rng.random((blades, 1)) < 0.12
    colours = np.where(is_dry, (170, 152, 100), (78, 128, 48)) * rng.uniform(0.55, 1.35, (blades, 1))
    draw_blades(ground, rng, rng.uniform(0, size, (blades, 2)), colours)
    return ground
