"""All that a project holds at one moment. A job works from this, whatever is typed meanwhile."""

from dataclasses import dataclass
from typing import Self

from quadrat.app.project.attachments import Attachment
from quadrat.app.project.folder import Project
from quadrat.app.project.photos import StoredPhoto
from quadrat.app.project.points import CoverClass, Point
from quadrat.app.project.species import Plant


@dataclass(frozen=True)
class Contents:
    photos: dict[int, StoredPhoto]
    settings: dict[str, str]
    paddock_areas: dict[str, str]
    attachments: list[Attachment]
    classes: dict[int, CoverClass]
    points: dict[int, list[Point]]  # by photo
    species_lists: dict[int, list[str]]
    plants: list[Plant]

    @classmethod
    def of(cls, project: Project) -> Self:
        with project.database.unchanging():
            points: dict[int, list[Point]] = {}
            for point in project.points.all():
                points.setdefault(point.photo, []).append(point)
            return cls(
                photos={photo.id: photo for photo in project.photos.all()},
                settings=project.settings(),
                paddock_areas=project.paddock_areas(),
                attachments=project.attachments.all(),
                classes={known.id: known for known in project.points.classes()},
                points=points,
                species_lists=project.species.lists(),
                plants=project.species.plants(),
            )

    def attached(self, kind: str, photo: int | None = None) -> Attachment | None:
        return next((file for file in self.attachments if (file.kind, file.photo) == (kind, photo)), None)

    def labelled(self, photo: int, is_random: bool) -> list[tuple[int, int, str]]:
        """The place and class of each of a photo's random points, or of its clicked ones."""
        return [
            (point.x, point.y, self.classes[point.class_id].name)
            for point in self.points.get(photo, [])
            if point.class_id and point.is_random == is_random
        ]
