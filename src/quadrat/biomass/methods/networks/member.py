"""A fine-tuned network as a member of a model. Needs no torch until its graph is built."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from quadrat.biomass.data.targets import Masses, Targets
from quadrat.biomass.methods.arrays import mean_of
from quadrat.biomass.methods.member import Member
from quadrat.biomass.recipe import NetworkRecipe
from quadrat.io.files import key_of
from quadrat.io.models.model_folder import Tensors, under
from quadrat.vision.engines.base import Outputs
from quadrat.vision.graph import Readout, tensors_key

if TYPE_CHECKING:
    from quadrat.vision.backbone import Backbone
    from quadrat.vision.network import Branch


@dataclass(frozen=True)
class TunedReadout(Readout):
    recipe: NetworkRecipe
    targets: Targets
    changes: Tensors

    @cached_property
    def key(self) -> str:
        return key_of(self.recipe.model_dump(), self.targets.model_dump(), tensors_key(self.changes))

    def build(self, backbone: Backbone) -> Branch:
        from quadrat.biomass.methods.networks.tuned import Tuned

        changed = [int(name.split(".")[1]) for name in self.changes if name.startswith("layers.")]
        depth = min(changed, default=len(backbone.layers))
        return Tuned(backbone, depth, self.recipe, self.targets).take(self.changes)


class NetworkMember(Member):
    def readout(self) -> TunedReadout:
        assert isinstance(self.record.recipe, NetworkRecipe)
        return TunedReadout(self.record.recipe, self.targets, under("network", self.tensors))

    def estimates(self, outputs: Outputs) -> Masses:
        return mean_of(outputs)  # over test-time flips
