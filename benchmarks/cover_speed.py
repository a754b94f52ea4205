"""PIDNet-S at 512 px, from pixels to a class mask: python benchmarks/cover_speed.py [MODEL]

MODEL is a trained `pidnet`, since untrained weights say nothing of how many pixels agree. Without one,
it is trained briefly on the soy photos, with the challenge's 14 outputs.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import torch
from common import DATA, print_machine, print_table
from PIL import Image

import quadrat
from quadrat.cover.inference.stitch import Job, classify
from quadrat.cover.methods.pidnet.network import Pidnet
from quadrat.io.scene import Picture

SOY = DATA / "soy"


def briefly_trained():
    settings = {"classes": "challenge", "size": 256, "batch_size": 8, "learning_rate": 0.003, "epochs": 15}
    return quadrat.train(
        "cover", SOY / "train.csv", recipe="pidnet", set=settings | {"validation_share": 0.0}
    )


def at_512(folder: str | None):
    model = quadrat.load(folder) if folder else briefly_trained()
    recipe = model.record.recipe.model_copy(update={"size": 512})
    return type(model)(model.record.model_copy(update={"recipe": recipe}), model.weights, {}, model.runtime)


def main(scratch: Path) -> None:
    model = at_512(sys.argv[1] if sys.argv[1:] else None)
    recipe, classes = model.record.recipe, len(model.record.labels.classes)
    images = [
        Image.open(SOY / name).crop((0, 0, 512, 512)) for name in pd.read_csv(SOY / "test.csv")["photo"][:100]
    ]
    network = Pidnet(recipe.backbone, classes, recipe.head).eval()
    network.load_state_dict({name: torch.tensor(value) for name, value in model.weights.items()})
    torch.onnx.export(
        network, (torch.zeros(1, 512, 512, 3, dtype=torch.uint8),), scratch / "n.onnx", verbose=False
    )
    session = onnxruntime.InferenceSession(scratch / "n.onnx")

    def ours(images):
        jobs = (Job(Picture(image), (1, 1), 512, recipe.overlap) for image in images)
        return [np.concatenate([rows for _, rows in bands]) for _, bands in classify(jobs, model.infer)]

    @torch.inference_mode()
    def plain(images):
        return [network(torch.tensor(np.asarray(image))[None])[0].argmax(0).numpy() for image in images]

    def stock(images):
        name = session.get_inputs()[0].name
        return [session.run(None, {name: np.asarray(image)[None]})[0][0].argmax(0) for image in images]

    results = {}
    for name, method in {
        "plain PyTorch float32": plain,
        "stock ONNX Runtime": stock,
        "Quadrat": ours,
    }.items():
        method(images[:4])
        started = time.perf_counter()
        results[name] = (np.array(method(images)), (time.perf_counter() - started) / len(images))
    exact, quickest = results["plain PyTorch float32"][0], results["Quadrat"][1]
    rows = [
        [name, f"{1000 * s:.1f}", f"{s / quickest:.1f}", f"{np.mean(masks == exact):.2%}"]
        for name, (masks, s) in results.items()
    ]
    print_table(
        [
            f"{classes} classes, {model.record.precision}",
            "ms per photo",
            "time, × Quadrat's",
            "pixels as in float32",
        ],
        rows,
    )


if __name__ == "__main__":
    print_machine()
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
