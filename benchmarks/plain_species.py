"""The published species method as a plain float32 PyTorch script: plain_species.py MODEL PHOTO..."""

import io
import json
import sys
import time
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from safetensors.torch import load_file

folder, *photos = map(Path, sys.argv[1:])
record, tensors = json.loads((folder / "model.json").read_text()), load_file(folder / "weights.safetensors")
size, names = record["recipe"]["size"], record["labels"]["names"]
network = timm.create_model(
    record["recipe"]["backbone"], pretrained=True, img_size=size, num_classes=0
).eval()
mean, std = (torch.tensor(network.pretrained_cfg[key]) for key in ("mean", "std"))


def tiles(image):
    for scale in record["recipe"]["scales"]:
        side = size * scale
        width, height = (round(edge * side / min(image.size)) for edge in image.size)
        resized = image.resize((width, height), Image.Resampling.LANCZOS)
        for top in range((height - side) // 2, (height + side) // 2, size):
            for left in range((width - side) // 2, (width + side) // 2, size):
                tile = resized.crop((left, top, left + size, top + size))
                tile.save(file := io.BytesIO(), "JPEG", quality=85, subsampling="4:2:2")
                yield np.array(Image.open(file))


started, lists = time.perf_counter(), []
for photo in photos:
    pixels = torch.tensor(np.stack(list(tiles(Image.open(photo).convert("RGB")))))
    with torch.inference_mode():
        features = torch.cat(
            [network(((tile / 255 - mean) / std).permute(0, 3, 1, 2)) for tile in pixels.split(1)]
        )
    scores = (features @ tensors["weight"][0] + tensors["bias"][0]).softmax(-1).amax(0)
    lists.append(
        {name: float(s) for name, s, t in zip(names, scores, tensors["thresholds"], strict=False) if s >= t}
    )
print(json.dumps({"seconds": (time.perf_counter() - started) / len(photos), "lists": lists}))
