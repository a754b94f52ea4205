"""The losses of both recipes. Labels are (window, height, width), with IGNORE where unlabelled."""

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from quadrat.cover.data.classes import IGNORE
from quadrat.cover.data.masks import Mask
from quadrat.cover.recipe import PidnetRecipe


def surprise(logits: Tensor, labels: Tensor) -> Tensor:
    """Each pixel's cross-entropy; 0 where it is unlabelled."""
    return functional.cross_entropy(logits.float(), labels, ignore_index=IGNORE, reduction="none")


def _mean(values: Tensor, chosen: Tensor) -> Tensor:
    return (values * chosen).sum() / chosen.sum().clamp_min(1)  # 0 where nothing is chosen


def hard_mean(surprises: Tensor, weights: Tensor, among: Tensor, below: float, least: int) -> Tensor:
    """OHEM: the mean over pixels whose true class is less likely than `below`, or the `least` hardest."""
    likely = (-surprises.detach()).exp()
    hard = among & (likely < below)
    if (candidates := int(among.sum())) > int(hard.sum()) < least:
        hard = among & (likely <= likely[among].kthvalue(min(least, candidates)).values)
    return _mean(surprises * weights, hard)


def boundaries(labels: Mask) -> Mask:
    """Canny's edges, widened. The edge of what is unlabelled is no boundary of anything."""
    square = np.ones((4, 4), np.uint8)
    edges = cv2.Canny(labels, 0.1, 0.2) > 0
    near_unlabelled = cv2.dilate((labels == IGNORE).astype(np.uint8), square[:3, :3]) > 0
    return cv2.dilate((edges & ~near_unlabelled).astype(np.uint8), square)


def balanced_bce(logits: Tensor, edges: Tensor, among: Tensor) -> Tensor:
    share = _mean(edges, among)
    each = functional.binary_cross_entropy_with_logits(logits.float(), edges, reduction="none")
    return _mean(each * torch.where(edges > 0, 1 - share, share), among)


def pidnet_loss(
    outputs: list[Tensor], labels: Tensor, edges: Tensor, class_weights: Tensor, recipe: PidnetRecipe
) -> Tensor:
    main, detail = surprise(outputs[0], labels), surprise(outputs[1], labels)
    boundary, labelled, weights = outputs[2][:, 0], labels != IGNORE, class_weights[labels]

    def hard(surprises: Tensor, among: Tensor) -> Tensor:
        return hard_mean(surprises, weights, among, recipe.hard_below, recipe.hard_least)

    terms = [
        hard(detail, labelled) if recipe.detail_loss == "ohem" else _mean(detail * weights, labelled),
        balanced_bce(boundary, edges, labelled),
        hard(main, labelled),
        hard(main, labelled & (boundary.detach().float().sigmoid() > recipe.boundary_above)),
    ]
    return torch.stack([weight * term for weight, term in zip(recipe.loss_weights, terms, strict=True)]).sum()


def probe_loss(logits: Tensor, labels: Tensor, class_weights: Tensor, overlap_weight: float) -> Tensor:
    """Weighted cross-entropy, and one less the soft IoU of each class in the batch. Classes come first."""
    classes = torch.arange(len(logits), device=labels.device)[:, None]
    truth, logs = (labels == classes).float(), logits.float().log_softmax(0)
    sizes, weights = truth.sum(1), class_weights[: len(logits)]
    entropy = -((logs * truth).sum(1) * weights).sum() / (sizes * weights).sum().clamp_min(1e-6)
    likely = logs.exp() * (labels != IGNORE)
    shared = (likely * truth).sum(1)
    missed = 1 - shared / (likely.sum(1) + sizes - shared).clamp_min(1e-6)
    return entropy + overlap_weight * _mean(missed, sizes > 0)
