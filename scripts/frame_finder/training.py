"""Trains the bar network on random crops of the rendered pictures."""

import math
import time
from functools import partial

import cv2
import numpy as np
import torch
from torch.nn.functional import avg_pool2d, binary_cross_entropy_with_logits

CROP, BATCH = 160, 12
RATE = 1.2e-3
TURNED = 0.3  # of the crops


def random_crop(rng, pictures, bars):
    index = rng.integers(len(pictures))
    is_turned = rng.random() < TURNED
    for _ in range(rng.choice([1, 3, 3])):  # most crops get three tries to hold a bar
        crop, target = (turned_crop if is_turned else upright_crop)(rng, pictures[index], bars[index])
        if target.any():
            break
    turns, step = rng.integers(4), rng.choice([1, -1])
    crop, target = (np.ascontiguousarray(np.rot90(array, turns)[::step]) for array in (crop, target))
    return as_another_camera(rng, crop), target


def upright_crop(rng, picture, bars):
    """Often at the picture's edge, where a frame that fills the photo lies."""
    room = len(bars) - CROP // 2
    top, left = rng.integers(-room // 3, room + room // 3, 2).clip(0, room)
    return picture[2 * top :, 2 * left :][:CROP, :CROP], bars[top:, left:][: CROP // 2, : CROP // 2]


def turned_crop(rng, picture, bars):
    margin = 0.65 * CROP / len(picture)
    centre, turn = rng.uniform(margin, 1 - margin, 2), rng.uniform(10, 80)

    def cut(array, side, interpolation):
        middle = centre * len(array) - 0.5
        warp = cv2.getRotationMatrix2D(middle.tolist(), turn, 1)
        warp[:, 2] += side / 2 - 0.5 - middle
        return cv2.warpAffine(array, warp, (side, side), flags=interpolation, borderMode=cv2.BORDER_REFLECT)

    return cut(picture, CROP, cv2.INTER_CUBIC), cut(bars, CROP // 2, cv2.INTER_LINEAR)


def as_another_camera(rng, crop):
    mixing = np.eye(3) + rng.normal(0, 0.04, (3, 3))
    greyness = rng.uniform(-0.3, 0.4)
    crop = cv2.transform(crop, ((1 - greyness) * mixing + greyness / 3) * rng.uniform(0.75, 1.2))
    curve = (np.linspace(0, 1, 256) ** np.exp(rng.normal(0, 0.22)) * 255).astype(np.uint8)
    crop = cv2.LUT(crop, curve)
    if rng.random() < 0.5:  # softer or sharper
        sharpness = rng.uniform(0, 1.9)
        crop = cv2.addWeighted(crop, sharpness, cv2.GaussianBlur(crop, (0, 0), 0.8), 1 - sharpness, 0)
    if rng.random() < 0.3:
        encoded = cv2.imencode(".jpg", crop, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(55, 95))])[1]
        crop = cv2.imdecode(encoded, cv2.IMREAD_COLOR)
    return crop


def loss_of(logits, targets):
    marked = logits.sigmoid()
    dice = 1 - (2 * (marked * targets).sum() + 50) / ((marked**2).sum() + (targets**2).sum() + 50)
    # A wire has few cells, and must count as much as a plank.
    thinness = targets * (1 - avg_pool2d(targets, 7, stride=1, padding=3, count_include_pad=False))
    return 4 * binary_cross_entropy_with_logits(logits, targets, 1 + 3 * thinness) + dice


def in_float32(convolution, inputs):
    """On a CPU, a depthwise convolution's gradient is thirty times slower in bf16."""
    with torch.autocast("cpu", enabled=False):
        return torch.nn.Conv2d.forward(convolution, inputs.float()).to(inputs.dtype)


def train(network, pictures, bars, steps, seed=0, rate=RATE):
    """Yields after every 250 steps."""
    rng = np.random.default_rng(seed)
    network.to(memory_format=torch.channels_last).train()
    network.stem.requires_grad_(False)
    for layer in network.modules():
        if isinstance(layer, torch.nn.Conv2d) and layer.groups > 1:
            layer.forward = partial(in_float32, layer)
    optimiser = torch.optim.AdamW(network.parameters(), rate, weight_decay=0.02, fused=True)
    losses = []
    for step in range(1, steps + 1):
        optimiser.param_groups[0]["lr"] = rate * min(step / 60, 1, 0.01 + math.sin(1.57 * (1 - step / steps)))
        crops, targets = zip(*(random_crop(rng, pictures, bars) for _ in range(BATCH)), strict=True)
        with torch.autocast("cpu", torch.bfloat16):
            logits = network.logits(torch.from_numpy(np.stack(crops)))
        loss = loss_of(logits.float(), torch.from_numpy(np.stack(targets)) / 255)
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 2.0, foreach=True)
        optimiser.step()
        losses.append(loss.item())
        if step % 250 == 0:
            print(f"step {step}: loss {np.mean(losses[-250:]):.3f}, {time.process_time():.0f} s", flush=True)
            yield step
