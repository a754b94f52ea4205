"""What this processor is quick and exact at, as OpenVINO finds it by small trials."""

import platform
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
import openvino as ov

from quadrat.io.files import key_of
from quadrat.io.models.recipes import Precision

_TRIAL = 64  # the side of the matrices that the processor is tried on


@cache
def core() -> Any:
    return ov.Core()


def processor_name() -> str:
    return str(core().get_property("CPU", "FULL_DEVICE_NAME")).strip()


def processor_key() -> str:
    """Differs between processors that compile a network differently, even if they share a name."""
    capabilities = core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    return key_of(processor_name(), capabilities, native_precisions(), _kernels(_byte_product()))


@cache
def native_precisions() -> tuple[Precision, ...]:
    """The precisions that are worth using on this processor, fastest first."""
    if platform.machine().lower() not in ("x86_64", "amd64") or not _sums_bytes_exactly():
        return ("float32",)
    return ("int8", "bf16", "float32") if _multiplies_in_bf16() else ("int8", "float32")


def _kernels(compiled: Any) -> list[str]:
    return [step.rt_info["primitiveType"].astype(str) for step in compiled.get_runtime_model().get_ops()]


def _multiplies_in_bf16() -> bool:
    """Also by a trial, since the list of capabilities ignores a limit that is set on the instructions."""
    if "BF16" not in core().get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
        return False
    inputs = ov.opset13.parameter([1, _TRIAL, _TRIAL], np.float32)
    product = ov.opset13.matmul(inputs, np.ones((_TRIAL, _TRIAL), np.float32), False, True)
    with suppress(RuntimeError):
        compiled = core().compile_model(
            ov.Model([product], [inputs]), "CPU", {"INFERENCE_PRECISION_HINT": "bf16"}
        )
        return any("avx512" in kernel and "bf16" in kernel for kernel in _kernels(compiled))
    return False


def _sums_bytes_exactly() -> bool:
    """Without VNNI, pairs of byte products are added in 16 bits. `quantise` counts on neighbours pairing."""
    sums = _byte_product()(np.full((1, _TRIAL, _TRIAL), 255, np.float32))[0]
    return bool(np.allclose(sums, _TRIAL * 255 * 127 / 4))


def convolves_faster() -> bool:
    """Without VNNI, OpenVINO has a slow kernel for integer products, and a good one for convolutions."""
    return any(kernel.startswith("jit_gemm") for kernel in _kernels(_byte_product()))


@cache
def _byte_product() -> Any:
    ops, width = ov.opset13, _TRIAL
    low, high = np.float32(0), np.float32(255)
    inputs = ops.parameter([1, width, width], np.float32)
    one_of_each_pair = np.eye(2, dtype=np.int8)[
        np.random.default_rng(0).integers(2, size=(width, width // 2))
    ]
    weights = ops.convert(ops.constant(127 * one_of_each_pair.reshape(width, width)), np.float32)
    weights = ops.multiply(weights, np.full((width, 1), 0.5, np.float32))
    product = ops.matmul(ops.fake_quantize(inputs, low, high, low, high, 256), weights, False, True)
    return core().compile_model(ov.Model([product], [inputs]), "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
