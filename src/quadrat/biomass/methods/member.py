"""One fitted predictor. A model has one member, or several if it is a blend."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import pandas as pd
from pydantic import Field

from quadrat.biomass.data.targets import Masses, Targets
from quadrat.biomass.methods.arrays import mean_of
from quadrat.biomass.recipe import Recipe
from quadrat.io.models.model_folder import Tensors, under
from quadrat.io.models.recipes import Precision, Strict
from quadrat.vision.backbone_spec import BackboneSpec
from quadrat.vision.engines import finest
from quadrat.vision.engines.base import Outputs
from quadrat.vision.graph import FeatureRequest, PooledTaps, Readout
from quadrat.vision.tiling import Tiling


class MemberRecord(Strict):
    """A member's part of model.json."""

    recipe: Annotated[Recipe, Field(discriminator="method")]
    backbone: BackboneSpec
    preprocessing: list[Tiling]
    precision: Precision  # the coarsest that was found to keep its answers
    weight: float = 1.0  # in a blend
    labels: Targets | None = None  # in a blend, whose targets may be fewer


@dataclass(frozen=True)
class Member(ABC):
    record: MemberRecord
    targets: Targets
    tensors: Tensors

    @abstractmethod
    def readout(self) -> Readout: ...

    @abstractmethod
    def estimates(self, outputs: Outputs) -> Masses:
        """Masses before they are reconciled, from the outputs for one photo or for a batch."""

    def embedding_request(self) -> FeatureRequest:
        """Frozen features, which no label has shaped. Tiles of half the size keep them cheap."""
        shape, tiling = self.record.backbone.architecture, self.record.preprocessing[0]
        halved = tiling.model_copy(update={"size": shape.tile_size(tiling.size // 2), "flip": "none"})
        blocks = tuple(range(max(1, shape.depth - 2), shape.depth + 1))
        return FeatureRequest(
            self.record.backbone, halved, PooledTaps(blocks), finest(self.record.precision, "bf16")
        )

    def reconcile(self, masses: Masses) -> Masses:
        return self.targets.reconcile(masses, self.record.recipe.reconcile)

    def requests(self) -> list[FeatureRequest]:
        record, readout = self.record, self.readout()
        return [
            FeatureRequest(
                backbone=record.backbone,
                tiling=tiling,
                readout=readout,
                precision=record.precision,
                int8_ranges=under(int8_prefix(tiling.size), self.tensors),
            )
            for tiling in record.preprocessing
        ]


def int8_prefix(tile_size: int) -> str:
    """Of the tensors that hold a graph's int8 ranges."""
    return f"calibration/{tile_size}"


def averaged(members: Sequence[Member], targets: Targets, outputs: Outputs) -> Masses:
    """The members' weighted mean, from the outputs of all their requests in turn."""
    remaining, each = iter(outputs), []
    for member in members:
        masses = member.reconcile(member.estimates([next(remaining) for _ in member.record.preprocessing]))
        each.append(masses[..., [member.targets.names.index(name) for name in targets.names]])
    return mean_of(each, [member.record.weight for member in members])


@dataclass(frozen=True)
class Fitted:
    """What a training method returns."""

    members: list[Member]
    held_out: Masses  # split, photo, target
    log: pd.DataFrame | None = None  # a row per network and epoch
