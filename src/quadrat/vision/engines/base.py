"""What every engine offers."""

from collections.abc import Generator
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from quadrat.vision.orders import Order
from quadrat.vision.tiling import Tiles

Outputs = list[NDArray[np.float32]]  # one array per readout
Input = Tiles | Order

# Work that pauses once it has asked an engine for something, so that other photos can join the batch.
type Steps[T] = Generator[None, None, T]


class Pending(Protocol):
    def result(self) -> Outputs: ...

    def cancel(self) -> object: ...


class Engine(Protocol):
    """Runs one graph in the background."""

    @property
    def queue_depth(self) -> int:
        """How many runs must be in its queue to keep it busy."""

    def submit(self, tiles: Any, /) -> Pending:
        """Queue one run of the graph on `Tiles`; or an `Order`, if the runtime `cuts_on_device`.

        An order's outputs cover all its runs, and end with the tiles' clarity unless it is an overview.
        There are none if the device could not cut the tiles.
        """
