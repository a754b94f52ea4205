"""Photos and their masks in folders, as data sets are published and as labelling tools export them."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from quadrat.cover.data.classes import Legend, read_legend
from quadrat.errors import QuadratError
from quadrat.io.photos.folders import photos_in
from quadrat.messages import count, log

_IMAGE_WORDS = {"img", "imgs", "image", "images", "photo", "photos", "jpegimages"}
_MASK_WORDS = {"mask", "masks", "gt", "groundtruth", "segmentationclass", "segmentationclasspng"}
_LABEL_WORDS = {"label", "labels", "annotation", "annotations", "ann"}
_NEWER_WORDS = {"updated", "corrected", "fixed"}
_MASK_ENDINGS = ("_mask", "_label", "_gt")

Pair = tuple[Path, Path]  # a photo and its mask


def find_masks(root: Path) -> list[Pair]:
    """Empty if the folder holds no masks."""
    folders = list(_folder_pairs(root))
    with_masks = [(images, masks) for images, masks in folders if masks]
    if not with_masks:
        return _side_by_side(root)
    log.info("Reading masks from %s.", ", ".join(str(masks) for _, masks in with_masks))
    for images, masks in folders:
        if not masks:
            log.warning("Leaving out %s: there is no folder of masks beside it.", images)
    return [pair for images, masks in with_masks for pair in _paired(images, masks)]


def published_legend(mask: Path) -> Legend | None:
    """The challenge and UAVid come without a class list, and are known by their folders' names."""
    for folder in mask.absolute().parents[:3]:
        if folder.name == "Labels" and folder.parent.name.startswith("seq"):
            return read_legend("uavid")
        if folder.name.partition("_")[0] == "GT" and any(folder.parent.glob("IMG*")):
            return read_legend("challenge")
    return None


def _words(folder: Path) -> set[str]:
    return set(re.findall(r"[a-z]+|\d+", folder.name.lower().replace("ground_truth", "groundtruth")))


def _folder_pairs(root: Path) -> Iterator[tuple[Path, Path | None]]:
    """Each folder of photos, and the folder of their masks if there is one."""
    inside = sorted(path for path in root.iterdir() if path.is_dir() and path.name[0] not in ".@#$")
    inside = [path for path in inside if path.name != "__MACOSX" and path.resolve() not in _above(root)]
    masks = [path for path in inside if _words(path) & (_MASK_WORDS | _LABEL_WORDS) and any(photos_in(path))]
    images = [path for path in inside if _words(path) & _IMAGE_WORDS and path not in masks]
    if not (images and masks):
        for path in inside:
            deeper = list(_folder_pairs(path))
            yield from deeper if deeper or path not in images else [(path, None)]
        return
    for folder in images:
        yield folder, _masks_for(folder, masks, is_only_one=len(images) == 1)


def _above(folder: Path) -> list[Path]:
    """A link to one of these would never end."""
    return [path.resolve() for path in (folder, *folder.absolute().parents)]


def _masks_for(images: Path, candidates: list[Path], is_only_one: bool) -> Path | None:
    """`train_images` goes with `train_masks`, and `GT_Updated` outranks `GT`."""
    wanted = _words(images) - _IMAGE_WORDS - _NEWER_WORDS

    def rank(masks: Path) -> tuple[bool, ...]:
        words = _words(masks)
        fits = words - _MASK_WORDS - _LABEL_WORDS - _IMAGE_WORDS - _NEWER_WORDS == wanted
        return fits, bool(words & _NEWER_WORDS), bool(words & {"mask", "masks"}), bool(words & _MASK_WORDS)

    best = [masks for masks in candidates if rank(masks) == max(map(rank, candidates))]
    if not (rank(best[0])[0] or is_only_one):
        return None
    if len(best) > 1:
        raise QuadratError(
            f"The masks of {images} could be in {best[0].name} or {best[1].name}. Give a table of photo,mask."
        )
    return best[0]


def _paired(images: Path, masks: Path) -> list[Pair]:
    by_name = defaultdict(list)
    for mask in sorted(photos_in(masks)):
        by_name[mask.relative_to(masks).with_suffix("").as_posix()].append(mask)
    pairs, photos = [], sorted(photos_in(images))
    for photo in photos:
        path = photo.relative_to(images)
        stem = path.with_suffix("").as_posix()
        names = [stem, path.as_posix(), *(stem + ending for ending in _MASK_ENDINGS)]
        if name := next((name for name in names if name in by_name), None):
            first, *others = by_name.pop(name)
            if others:
                raise QuadratError(f"{photo} has two masks: {first} and {others[0]}.")
            pairs.append((photo, first))
    if by_name:
        raise QuadratError(f"{min(by_name.values())[0]} has no photo of the same name in {images}.")
    if len(pairs) < len(photos):
        log.info("Leaving out %s with no mask.", count(len(photos) - len(pairs), "photo"))
    return pairs


def _side_by_side(root: Path) -> list[Pair]:
    """Roboflow's `a.jpg` and `a_mask.png`, and LabelMe's folder for each photo."""
    files = {path.with_suffix(""): path for path in sorted(photos_in(root))}
    pairs = []
    for stem, photo in files.items():
        name = "label" if stem.name == "img" else f"{stem.name}_mask"
        if mask := files.get(stem.with_name(name)):
            pairs.append((photo, mask))
    paired = {path for pair in pairs for path in pair}
    if pairs and (
        left := [path for path in files.values() if path not in paired and path.stem != "label_viz"]
    ):
        log.info("Leaving out %s with no mask.", count(len(left), "photo"))
    return pairs
