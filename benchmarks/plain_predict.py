"""The baseline: the `ridge` recipe as a notebook would run it, with none of Quadrat's code.

python plain_predict.py {float32,bf16,openvino,nncf} FOLDER WEIGHTS PHOTO...
prints the seconds per photo, without start-up, and each photo's total. Converted networks are kept in FOLDER.
"""

import json
import os
import sys
import time
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from safetensors.numpy import load_file

os.environ |= {"OPENVINO_TELEMETRY_OPTOUT": "1", "NNCF_CI": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
SIZE = 280


class Features(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.vit = timm.create_model("vit_base_patch14_reg4_dinov2.lvd142m", pretrained=True, img_size=SIZE)

    def forward(self, halves: torch.Tensor) -> torch.Tensor:
        taps = self.vit.forward_intermediates(halves, 3, norm=True, output_fmt="NLC", intermediates_only=True)
        tokens = torch.stack(taps, 1).float()
        cubes = tokens.pow(3).mean(2)
        pooled = [tokens.mean(2), tokens.amax(2), tokens.amin(2), cubes.sign() * cubes.abs().pow(1 / 3)]
        return torch.stack(pooled, 2).mean(0).flatten()


def halves(path: str) -> np.ndarray:
    photo = Image.open(path).convert("RGB").resize((2 * SIZE, SIZE), Image.Resampling.BICUBIC)
    pixels = (np.asarray(photo, np.float32) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    left, right = np.split(pixels.astype(np.float32), 2, axis=1)
    return np.ascontiguousarray(np.stack([left, right[::-1, ::-1]]).transpose(0, 3, 1, 2))


def in_torch(mode: str):
    network = Features().eval()

    def features(photos: tuple[str, ...]) -> list[np.ndarray]:
        with torch.inference_mode(), torch.autocast("cpu", torch.bfloat16, enabled=mode == "bf16"):
            return [network(torch.from_numpy(halves(path))).numpy() for path in photos]

    return features


def in_openvino(mode: str, folder: Path, photos: tuple[str, ...]):
    """With OpenVINO's own choice of precision, or quantised by NNCF as its guide does for a transformer."""
    import openvino as ov

    if not (file := folder / f"{mode}.xml").exists():
        example = torch.zeros(2, 3, SIZE, SIZE)
        program = torch.export.export(Features().eval(), (example,))
        model = ov.convert_model(program, input=[tuple(example.shape)])
        if mode == "nncf":
            import nncf

            samples = nncf.Dataset(photos, halves)
            model = nncf.quantize(
                model, samples, model_type=nncf.ModelType.TRANSFORMER, subset_size=len(photos)
            )
        ov.save_model(model, file)
    queue = ov.AsyncInferQueue(ov.Core().compile_model(file, "CPU", {"PERFORMANCE_HINT": "THROUGHPUT"}))

    def features(photos: tuple[str, ...]) -> list[np.ndarray]:
        outputs = {}
        queue.set_callback(
            lambda request, place: outputs.update({place: request.get_output_tensor().data.copy()})
        )
        for place, path in enumerate(photos):
            queue.start_async(halves(path), place)
        queue.wait_all()
        return [outputs[place] for place in range(len(photos))]

    return features


def main(mode: str, folder: str, weights: str, *photos: str) -> None:
    features = in_torch(mode) if mode in ("float32", "bf16") else in_openvino(mode, Path(folder), photos)
    head = load_file(weights)
    if len(photos) > 1:
        features(photos[:2])  # warm up
    started, totals = time.perf_counter(), []
    for vector in features(photos):
        roots = vector @ head["0/heads/0/sqrt/slope"] + head["0/heads/0/sqrt/intercept"]
        totals.append(float(roots[-1] ** 2))
    print(json.dumps({"seconds": (time.perf_counter() - started) / len(photos), "totals": totals}))


if __name__ == "__main__":
    main(*sys.argv[1:])
