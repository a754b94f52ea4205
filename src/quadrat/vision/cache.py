"""The cache: arrays under a key of all that changes them, checksummed, and within a size limit."""

import os
import random
import shutil
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from safetensors.numpy import load

from quadrat.errors import QuadratError
from quadrat.io.files import cache_root
from quadrat.io.models.model_folder import Tensors, as_safetensors
from quadrat.vision.engines.base import Outputs

SECTIONS = ("features", "results", "networks", "backbones", "calibrations", "runs")
_SHARDED = ("features", "results", "calibrations")  # of files; the others hold folders that a run works in
_USUAL_LIMIT_GB = 10
_SLACK = 0.05  # of the limit: about this much is written between two trims
_IN_USE = 24 * 3600  # seconds for which another run may still need a folder
_dice = random.SystemRandom()


def _path(key: str, section: str) -> Path:
    return cache_root().joinpath(section, key[:2], key)


def _checksum(key: str, body: bytes) -> bytes:
    return zlib.crc32(body, zlib.crc32(key.encode())).to_bytes(4)


def recall(key: str, section: str = "features") -> Tensors | None:
    """None for an entry that is absent or damaged."""
    path = _path(key, section)
    with suppress(OSError), path.open("rb") as file:
        if file.read(4) == _checksum(key, body := file.read()):
            mark_used(path)
            return load(body)
    return None


def remember(key: str, arrays: Tensors, section: str = "features") -> None:
    body = as_safetensors(arrays)
    # A full or read-only cache costs time on the next run, never this run's results.
    with suppress(OSError):
        (path := _path(key, section)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(_checksum(key, body) + body)  # in place: half an entry fails its checksum
    # By chance, so that runs need share no count of what they wrote.
    if _dice.random() * _SLACK * size_limit() < len(body):
        trim()


def recall_outputs(key: str) -> Outputs | None:
    arrays = recall(key)
    return None if arrays is None else [arrays[str(place)] for place in range(len(arrays))]


def remember_outputs(key: str, outputs: Outputs) -> None:
    remember(key, {str(place): output for place, output in enumerate(outputs)})


def recall_text(key: str) -> str | None:
    arrays = recall(key, "results")
    return None if arrays is None else arrays["text"].tobytes().decode()


def remember_text(key: str, text: str) -> None:
    remember(key, {"text": np.frombuffer(text.encode(), np.uint8)}, "results")


def mark_used(path: Path) -> None:
    with suppress(OSError):
        os.utime(path)


@contextmanager
def working_folder(key: str, lasting: bool) -> Iterator[Path]:
    """A `lasting` one is still there for a run that goes on after a stop."""
    folder = cache_root() / "runs" / key
    with suppress(OSError):
        if lasting:
            folder.mkdir(parents=True, exist_ok=True)
    if lasting and folder.is_dir():
        mark_used(folder)
        yield folder
        trim()
    else:
        with TemporaryDirectory() as scratch:
            yield Path(scratch)


def size_limit() -> float:
    """In bytes."""
    given = os.environ.get("QUADRAT_CACHE_GB") or _USUAL_LIMIT_GB
    with suppress(ValueError):
        if float(given) > 0:
            return float(given) * 1e9
    raise QuadratError(f"QUADRAT_CACHE_GB is '{given}', and must be a number of gigabytes above 0.")


def _entries(section: str) -> Iterator[tuple[float, int, Path]]:
    """When each was last used, its bytes, and its place."""
    for path in (cache_root() / section).glob("*/*" if section in _SHARDED else "*"):
        with suppress(OSError):  # another run removed it
            files = [path, *path.rglob("*")] if path.is_dir() else [path]
            stats = [file.stat() for file in files]
            yield max(stat.st_mtime for stat in stats), sum(stat.st_size for stat in stats), path


def trim() -> None:
    """Remove what was used longest ago, until the cache is within its limit."""
    entries = sorted(entry for section in SECTIONS for entry in _entries(section))
    excess = sum(size for _, size, _ in entries) - (1 - _SLACK) * size_limit()
    for used, size, path in entries:
        if excess <= 0:
            return
        with suppress(OSError):
            if not path.is_dir():
                path.unlink()
            elif time.time() - used > _IN_USE:
                shutil.rmtree(path)
            else:
                continue
            excess -= size


def cache_sizes() -> dict[str, int]:
    """Bytes in each section."""
    return {section: sum(size for _, size, _ in _entries(section)) for section in SECTIONS}


def clear_cache() -> None:
    for section in SECTIONS:
        shutil.rmtree(cache_root() / section, ignore_errors=True)
