"""From an export to examples: which photos are here, and what the ground outside the shapes is."""

from collections import Counter
from pathlib import Path, PureWindowsPath

from quadrat.cover.data.annotations.export import Export, Labelled
from quadrat.cover.data.annotations.shapes import Drawing, Polygon
from quadrat.cover.data.class_lists import ClassLists
from quadrat.cover.data.classes import IGNORE, Legend, folded, is_background, is_ground, is_ignored
from quadrat.cover.data.examples import Example, groups_of
from quadrat.cover.recipe import Labelling
from quadrat.errors import QuadratError
from quadrat.io.photos.folders import PhotoFinder, photo_id, photos_in
from quadrat.io.tables.roles import current_options
from quadrat.messages import count, log, some
from quadrat.run.sources import Entry

_MOST_EMPTY = 1 / 3  # of the photos; with more, the labelling was probably not finished
_LABEL_FOLDERS = ("annotations", "labels", "json", "jsons")


def examples_of(export: Export, source: Path, settings: Labelling, lists: ClassLists) -> list[Example]:
    photos = _with_files(export, source)
    shapes = [shape for photo in photos.values() for shape in photo.shapes]
    if not shapes:
        only_boxes = any(photo.boxes for photo in photos.values())
        what = "only boxes around objects: cover needs their outlines" if only_boxes else "no shapes"
        raise QuadratError(f"{source} has {what}. Export it for segmentation.")
    if settings.undrawn == "auto" and all(
        isinstance(shape, Polygon) and shape.is_rectangle for shape in shapes
    ):
        raise QuadratError(
            f"{source} has only rectangles. Boxes around plants do not give their cover. "
            "If each is a sample of one class, add --set undrawn=unlabelled."
        )
    drawn = _class_names(export.classes, [shape.label for shape in shapes])
    others = [name for name in drawn if not is_background(name)]
    is_rest_unlabelled = settings.undrawn == "unlabelled" or (
        settings.undrawn == "auto" and any(map(is_ground, others))  # it would have been drawn
    )
    background = lists.background_name(others)
    has_background = not is_rest_unlabelled or len(others) < len(drawn)
    legend = Legend.of([background, *others] if has_background else others)
    places = {folded(name): place for place, name in enumerate(legend.names)}

    log.info("%s export: %s on %s.", export.tool, count(len(shapes), "shape"), count(len(photos), "photo"))
    if is_rest_unlabelled:
        log.info("Undrawn ground is unlabelled. If it is a class of its own: --set undrawn=background")
    else:
        log.info(
            "Undrawn ground is '%s'. If only some plants were drawn: --set undrawn=unlabelled", background
        )
    _say_what_is_passed_over(list(photos.values()))

    examples, groups = [], groups_of(list(photos))
    for path, photo in _finished(photos, is_rest_unlabelled, settings).items():
        labels = [folded(background if is_background(shape.label) else shape.label) for shape in photo.shapes]
        drawing = Drawing(
            path=photo.file,
            legend=legend,
            shapes=photo.shapes,
            places=[places.get(label, IGNORE) for label in labels],
            boxes=photo.boxes,
            undrawn=IGNORE if is_rest_unlabelled else 0,
            size=photo.size,
        )
        examples.append(Example(Entry(path.as_posix(), path), drawing, groups[path]))
    return examples


def _class_names(declared: list[str], used: list[str]) -> list[str]:
    """Those that were drawn, in the tool's order. Names that differ only in case or spaces are one."""
    spellings = {folded(name): name.strip() for name in reversed(declared + used)}
    drawn = set(map(folded, used))
    in_order = dict.fromkeys(map(folded, declared + used))
    return [spellings[key] for key in in_order if key in drawn and not is_ignored(key)]


def _with_files(export: Export, source: Path) -> dict[Path, Labelled]:
    """The export's photos that are on this computer."""
    root = source if source.is_dir() else source.parent
    if root.resolve().name.lower() in _LABEL_FOLDERS and not any(photos_in(root)):
        root = root.resolve().parent
    if given := current_options().photos:
        root, given.used = given.path, True
    found: dict[Path, Labelled] = {}
    absent = []
    for photo, paths in zip(export.photos, _candidates(export.photos, root, bool(given)), strict=True):
        if len(paths) > 1:
            raise QuadratError(f"{photo.file}: '{photo.name}' could be {some(paths, ' or ')}.")
        if not paths:
            absent.append(PureWindowsPath(photo.name).name)
        elif (first := found.setdefault(paths[0], photo)) is not photo:
            raise QuadratError(
                f"{paths[0]} is labelled twice, in {first.file} and {photo.file}. Give one file."
            )
    if not found:
        raise QuadratError(f"None of the photos of {source} is in {root}. Say where they are with --photos.")
    if absent:
        log.warning(
            "Leaving out %s listed but not in %s: %s.",
            count(len(absent), "photo"),
            root,
            some(absent, most=3),
        )
    return found


def _candidates(photos: list[Labelled], root: Path, is_given: bool) -> list[list[Path]]:
    """For each photo, the files that it could be."""
    as_named = [PhotoFinder(photo.file.parent, is_given=False).at(photo.name) for photo in photos]
    if any(as_named) and not is_given:  # then a namesake in another folder is some other photo
        return as_named
    finder, candidates = PhotoFinder(root, is_given=True), []
    uses = Counter((photo.file, photo_id(photo.name)) for photo in photos)
    for photo in photos:
        hints = [photo.subset, *photo.file.parent.parts[-2:]]
        paths = finder.below(photo.name, hints)
        if not paths and uses[photo.file, photo_id(photo.name)] == 1:  # its folders were another computer's
            paths = finder.below(PureWindowsPath(photo.name).name, hints)
        candidates.append(paths)
    return candidates


def _say_what_is_passed_over(photos: list[Labelled]) -> None:
    if marks := sum(photo.marks for photo in photos):
        log.warning("Leaving out %s, as they enclose no ground.", count(marks, "point or line"))
    if boxes := sum(len(photo.boxes) for photo in photos):
        log.warning("The ground inside %s with no outline is unlabelled.", count(boxes, "object"))


def _finished(
    photos: dict[Path, Labelled], is_rest_unlabelled: bool, settings: Labelling
) -> dict[Path, Labelled]:
    """Without the photos that nobody got round to. A few with no shapes are photos of bare ground."""
    drawn_on = {path: photo for path, photo in photos.items() if photo.shapes}
    empty = len(photos) - len(drawn_on)
    if not empty:
        return photos
    if not is_rest_unlabelled and (settings.undrawn == "background" or empty <= _MOST_EMPTY * len(photos)):
        log.info("Taking %s with no shapes as all background.", count(empty, "photo"))
        return photos
    log.warning(
        "Leaving out %s with no shapes. To keep them: --set undrawn=background", count(empty, "photo")
    )
    return drawn_on
