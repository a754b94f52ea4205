"""A model's feature requests, merged into as few runs of a network as they allow."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from quadrat.io.files import key_of
from quadrat.io.models.model_folder import Tensors
from quadrat.io.models.recipes import Precision
from quadrat.vision.engines import Runtime, finest
from quadrat.vision.graph import FeatureRequest, Graph, tensors_key
from quadrat.vision.tiling import Tiler


@dataclass(frozen=True)
class Pass:
    """The requests that share a backbone and a tiling, as one run of one graph."""

    graph: Graph
    tiling: Tiler
    precision: Precision
    int8_ranges: Tensors | None
    engine_key: str

    @classmethod
    def serving(cls, requests: Sequence[FeatureRequest], runtime: Runtime) -> Pass:
        first = requests[0]
        readouts = tuple({request.readout.key: request.readout for request in requests}.values())
        graph = replace(first.graph, readouts=readouts)
        # int8 is checked for one set of ranges on one graph, and holds for no other.
        all_ranges = {tensors_key(request.int8_ranges or {}) for request in requests}
        has_ranges = first.int8_ranges and len(readouts) == len(all_ranges) == 1
        coarsest = finest("int8" if has_ranges else "bf16", *(request.precision for request in requests))
        precision = runtime.precisions(coarsest)[0]
        integer, runner = precision == "int8", runtime.cluster or runtime
        return cls(
            graph=graph,
            tiling=first.tiling,
            precision=precision,
            int8_ranges=first.int8_ranges if integer else None,
            engine_key=key_of(
                graph.key, runner.engine, runner.device, precision, integer and all_ranges.pop()
            ),
        )

    @property
    def cache_key(self) -> str:
        return _cache_key(self.engine_key, self.tiling)


@lru_cache(maxsize=256)
def _cache_key(engine_key: str, tiling: Tiler) -> str:
    return key_of(engine_key, tiling.model_dump())


def plan_passes(
    requests: Sequence[FeatureRequest], runtime: Runtime
) -> tuple[list[Pass], list[tuple[int, int]]]:
    """The passes; and for each array of each request, its pass and its output of that pass."""
    groups: dict[tuple[str, Tiler], list[FeatureRequest]] = {}
    for request in requests:
        groups.setdefault((request.graph.trunk_key, request.tiling), []).append(request)
    passes = [Pass.serving(group, runtime) for group in groups.values()]
    places = []
    for request in requests:
        number = list(groups).index((request.graph.trunk_key, request.tiling))
        keys = [readout.key for readout in passes[number].graph.readouts for _ in range(readout.arrays)]
        first = keys.index(request.readout.key)
        places += [(number, first + array) for array in range(request.readout.arrays)]
    return passes, places
