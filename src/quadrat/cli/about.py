"""Commands that say what is here."""

import platform
from importlib.metadata import version
from importlib.util import find_spec
from typing import Annotated

from typer import Argument, Option

import quadrat

_EXTRAS = [
    ("HEIC photos", "pillow_heif", "heic"),
    ("mosaics and polygons", "geopandas", "geo"),
    ("export", "onnxscript", "onnx"),
    ("clusters", "distributed", "cluster"),
]


def list_built_ins() -> None:
    """List the built-in models and recipes."""
    from quadrat.cli.terminal import print_table
    from quadrat.io.models.model_folder import built_in_models
    from quadrat.io.models.recipes import built_in_recipes, read_settings
    from quadrat.task.registry import all_tasks

    rows = []
    for name, folder in built_in_models().items():
        model = quadrat.load(folder, device="cpu")
        rows.append([name, "model", model.task, model.purpose])
    for task in all_tasks():
        rows += [[name, "model", task.name, about] for name, about in task.outside_models.items()]
    for name in built_in_recipes():
        settings = read_settings(name)
        rows.append([name, "recipe", settings["task"], settings["summary"]])
    print_table(["name", "kind", "task", "about"], rows)


def show(name: Annotated[str, Argument(help="A built-in recipe, or a model.")]) -> None:
    """Print a recipe as TOML, or a model's card."""
    from quadrat.io.models.recipes import built_in_recipes

    recipe = built_in_recipes().get(name)
    print(recipe.read_text(encoding="utf-8") if recipe else quadrat.load(name, device="cpu").card, end="")


def doctor(
    clear_cache: Annotated[
        bool, Option("--clear-cache", help="Delete cached features and networks first.")
    ] = False,
) -> None:
    """Show the device, the precision and the caches that Quadrat will use."""
    from huggingface_hub.constants import HF_HUB_CACHE

    from quadrat.cli.terminal import print_table
    from quadrat.io.files import cache_root
    from quadrat.vision import cache
    from quadrat.vision.engines import Runtime
    from quadrat.vision.engines.processor import processor_name

    if clear_cache:
        cache.clear_cache()
    runtime = Runtime.choose()
    fastest, *others = runtime.precisions()
    facts = {
        "quadrat": f"{quadrat.__version__} on Python {platform.python_version()}, {platform.system()}",
        "libraries": ", ".join(f"{name} {version(name)}" for name in ("openvino", "torch", "timm")),
        "processor": processor_name(),
        "device": f"{runtime.device}, through {runtime.engine}",
        "precision": fastest + (f" (or {', '.join(others)} for a model that needs it)" if others else ""),
        **{
            use: "yes" if find_spec(module) else f"no: install the '{extra}' extra"
            for use, module, extra in _EXTRAS
        },
        "downloads": HF_HUB_CACHE,
        "cache": f"{cache_root()}, up to {cache.size_limit() / 1e9:g} GB",
    }
    facts |= {f"  {section}": f"{size / 1e6:.1f} MB" for section, size in cache.cache_sizes().items()}
    print_table(["", ""], facts.items())
