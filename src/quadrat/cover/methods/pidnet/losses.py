"""PIDNet's four losses. Labels are (window, height, width), with IGNORE where unlabelled."""

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from quadrat.cover.data.classes import IGNORE
from quadrat.cover.data.masks import Mask
from quadrat.cover.methods.networks.losses import mean_where
from quadrat.cover.recipe import PidnetRecipe


def pixel_losses(logits: Tensor, labels: Tensor) -> Tensor:
    """Each pixel's cross-entropy; 0 where it is unlabelled."""
    return functional.cross_entropy(logits.float(), labels, ignore_index=IGNORE, reduction="none")


def hard_mean(losses: Tensor, pixel_weights: Tensor, among: Tensor, below: float, least: int) -> Tensor:
    """OHEM: the mean over pixels whose true class is less likely than `below`, or the `least` hardest."""
    likelihood = (-losses.detach()).exp().where(among, torch.inf)
    hardest = likelihood.flatten().topk(min(least, likelihood.numel()), largest=False, sorted=False).values
    hard = among & ((likelihood < below) | (likelihood <= hardest.max()))
    return mean_where(losses * pixel_weights, hard)


def boundaries(labels: Mask) -> Mask:
    """Canny's edges, widened. The edge of what is unlabelled is no boundary of anything."""
    square = np.ones((4, 4), np.uint8)
    edges = cv2.Canny(labels, 0.1, 0.2) > 0
    near_unlabelled = cv2.dilate((labels == IGNORE).astype(np.uint8), square[:3, :3]) > 0
    return cv2.dilate((edges & ~near_unlabelled).astype(np.uint8), square)


def balanced_bce(logits: Tensor, edges: Tensor, among: Tensor) -> Tensor:
    share = mean_where(edges, among)
    losses = functional.binary_cross_entropy_with_logits(logits.float(), edges, reduction="none")
    return mean_where(losses * torch.where(edges > 0, 1 - share, share), among)


def pidnet_loss(
    outputs: list[Tensor], labels: Tensor, edges: Tensor, class_weights: Tensor, recipe: PidnetRecipe
) -> Tensor:
    """`outputs` are the logits of the main, the detail and the boundary head."""
    main, detail = pixel_losses(outputs[0], labels), pixel_losses(outputs[1], labels)
    boundary = outputs[2][:, 0]
    labelled, pixel_weights = labels != IGNORE, class_weights[labels]
    on_boundary = boundary.detach().float().sigmoid() > recipe.boundary_above

    def hard(losses: Tensor, among: Tensor) -> Tensor:
        return hard_mean(losses, pixel_weights, among, recipe.hard_below, recipe.hard_least)

    plain = recipe.detail_loss == "plain"
    terms = [
        mean_where(detail * pixel_weights, labelled) if plain else hard(detail, labelled),
        balanced_bce(boundary, edges, labelled),
        hard(main, labelled),
        hard(main, labelled & on_boundary),
    ]
    return torch.stack([weight * term for weight, term in zip(recipe.loss_weights, terms, strict=True)]).sum()
