"""One network learning from cuts: its forward pass from cached states, and its loss."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from quadrat.biomass.data.targets import Masses, Targets
from quadrat.biomass.methods.networks.tuned import Tuned
from quadrat.biomass.methods.networks.views import View, Views, draw_view
from quadrat.biomass.metrics import column_means
from quadrat.biomass.recipe import NetworkRecipe
from quadrat.learn.schedule import Schedule
from quadrat.learn.trainer import Learner, upload

# On a CPU, plain attention trains a quarter faster than the fused kind, but its memory is quadratic.
_LARGEST_UNFUSED_TILE = 336


@dataclass(frozen=True)
class Truth:
    targets: Targets
    masses: Masses
    heights: NDArray[np.float64]  # in cm; NaN where unknown


class MassLearner(Learner):
    """Only the `samples` given here set its scales, so nothing of a scored fold reaches it."""

    def __init__(self, views: Views, truth: Truth, samples: Sequence[int], recipe: NetworkRecipe) -> None:
        super().__init__()
        self.views, self.recipe, self.targets = views, recipe, truth.targets
        self.top = len(views.backbone.layers)
        self.schedule: Schedule = recipe.schedule_for(self.top)
        self.tuned = Tuned(views.backbone, self.top - self.schedule.layers, recipe, truth.targets)
        self.tuned.requires_grad_(True).norm.requires_grad_(bool(self.schedule.layers))
        means = dict(zip(truth.targets.names, column_means(truth.masses[list(samples)]), strict=True))
        self.tuned.heads.typical[:] = torch.tensor(
            [max(means[name], 0.01) for name in self.tuned.heads.predicted]
        )
        self.masses = torch.tensor(truth.masses).float()
        logs = np.log1p(truth.heights)[:, None]
        self.heights = torch.tensor(logs - column_means(logs[list(samples)])).float()[:, 0]
        # Every depth at which a stage starts to train is worth keeping.
        self.keep = tuple(
            {self.top - self.schedule.thawed(epoch) for epoch in range(self.schedule.total_epochs)}
        )
        self.attentions: list[Any] = [
            layer for layer in self.tuned.modules() if getattr(layer, "fused_attn", False)
        ]
        self.train()

    def train(self, mode: bool = True) -> MassLearner:
        super().train(mode)
        self.tuned.layers.eval()  # no random depth or positions: frozen and thawed layers must agree
        return self

    def parameter_groups(self) -> dict[str, list[nn.Parameter]]:
        backbone = [*self.tuned.layers.parameters(), *self.tuned.norm.parameters()]
        return {
            "head": list(self.tuned.heads.parameters()),
            "backbone": [parameter for parameter in backbone if parameter.requires_grad],
        }

    def _outputs(self, views: Sequence[View], thawed: int) -> tuple[Tensor, dict[str, Tensor]]:
        """Of views with the same number of tiles."""
        device, depth = self.tuned.heads.typical.device, self.top - thawed
        self.views.move_to(device)
        if thawed:
            states = self.views.states(views, depth, self.keep)
            short_on_cpu = device.type == "cpu" and self.views.tiling.size <= _LARGEST_UNFUSED_TILE
            for attention in self.attentions:
                attention.fused_attn = not short_on_cpu
            features = self.tuned.pooled(states, depth).unflatten(0, (len(views), -1))
        else:
            features = self.views.features(views, self.keep)
        return self.tuned.heads(features)

    def forward(self, samples: Sequence[int], epoch: int) -> Tensor:
        views = [draw_view(self.recipe, photo, epoch, self.views.tiling.size) for photo in samples]
        return self._loss(views, self.schedule.thawed(epoch)) / len(views)

    def validation_loss(self, samples: Sequence[int], epoch: int) -> float:
        thawed = self.schedule.thawed(epoch)
        losses = [self._loss([View(photo) for photo in batch], thawed) for batch in self._batches(samples)]
        return float(torch.stack(losses).sum()) / len(samples)

    def estimates(self, photos: Sequence[int]) -> Masses:
        """A row for each photo, as the saved model would give it, test-time flips included."""
        rows = [self.tuned.heads.typical.new_empty((0, len(self.targets.names)))]
        for batch in self._batches(photos):
            by_flip = [
                self._outputs([View(photo, flip) for photo in batch], self.schedule.layers)[0]
                for flip in self.recipe.test_flips
            ]
            rows.append(torch.stack(by_flip).mean(0))
        return torch.cat(rows).cpu().double().numpy()

    def _batches(self, photos: Sequence[int]) -> list[Sequence[int]]:
        size = self.recipe.batch_size
        return [photos[start : start + size] for start in range(0, len(photos), size)]

    def _loss(self, views: Sequence[View], thawed: int) -> Tensor:
        """Summed over the views. Slid ones have fewer tiles, so they go through on their own."""
        recipe, losses = self.recipe, []
        for slid in (False, True):
            if alike := [view for view in views if (view.offset is not None) == slid]:
                masses, extras = self._outputs(alike, thawed)
                photos = [view.photo for view in alike]
                truth = upload(self.masses[photos], masses.device)
                share = (recipe.columns - 1) / recipe.columns if slid and recipe.fusion == "film-sum" else 1
                weights = upload(recipe.loss_weights(self.targets), masses.device).float()
                loss = (self._penalty(masses, truth * share, recipe.loss_scale) * weights).sum()
                for name, output in extras.items():
                    loss = loss + recipe.auxiliary_weight * self._auxiliary_loss(name, output, photos)
                losses.append(loss * (recipe.slide_weight if slid else 1))
        return torch.stack(losses).sum()

    def _auxiliary_loss(self, name: str, output: Tensor, photos: list[int]) -> Tensor:
        if name == "height":
            return self._penalty(output, upload(self.heights[photos], output.device), 1).sum()
        ratio = self.masses[photos, self.targets.names.index("dead")] / self.masses[photos, -1]
        return self._penalty(output.sigmoid(), upload(ratio.clamp(0, 1), output.device), 1).sum()

    def _penalty(self, predicted: Tensor, truth: Tensor, scale: float) -> Tensor:
        """Per element; 0 where the truth is unknown."""
        residual = torch.where(truth.isnan(), 0, predicted - truth.nan_to_num()) / scale
        zero, delta = torch.zeros_like(residual), self.recipe.loss_delta
        if self.recipe.loss == "huber":
            return functional.huber_loss(residual, zero, reduction="none", delta=delta)
        return functional.smooth_l1_loss(residual, zero, reduction="none", beta=delta)
