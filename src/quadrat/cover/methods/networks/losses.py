"""The loss of `probe` and `small`."""

import torch
from torch import Tensor

from quadrat.cover.data.classes import IGNORE


def mean_where(values: Tensor, chosen: Tensor) -> Tensor:
    """0 where nothing is chosen."""
    return (values * chosen).sum() / chosen.sum().clamp_min(1)


def entropy_and_iou(logits: Tensor, labels: Tensor, class_weights: Tensor, iou_weight: float) -> Tensor:
    """Weighted cross-entropy, plus `iou_weight` times 1 − the soft IoU of each class in the batch.

    Logits are (window, class, height, width). Labels are (window, height, width), or IGNORE.
    """
    logs = logits.transpose(0, 1).flatten(1).float().log_softmax(0)  # far quicker with the classes first
    labels = labels.flatten()
    truth = (labels == torch.arange(len(logs), device=labels.device)[:, None]).float()
    areas, class_weights = truth.sum(1), class_weights[: len(logs)]
    entropy = -((logs * truth).sum(1) * class_weights).sum() / (areas * class_weights).sum().clamp_min(1e-6)
    if not iou_weight:
        return entropy

    probabilities = logs.exp() * (labels != IGNORE)
    shared = (probabilities * truth).sum(1)
    iou = shared / (probabilities.sum(1) + areas - shared).clamp_min(1e-6)
    return entropy + iou_weight * mean_where(1 - iou, areas > 0)
