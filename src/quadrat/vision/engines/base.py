"""What every engine offers."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from quadrat.vision.tiling import Tiles

Outputs = list[NDArray[np.float32]]  # one array per readout


class Pending(Protocol):
    def result(self) -> Outputs: ...

    def cancel(self) -> object: ...


class Engine(Protocol):
    """Runs one graph in the background."""

    @property
    def queue_depth(self) -> int:
        """How many runs must be in its queue to keep it busy."""

    def submit(self, tiles: Tiles) -> Pending:
        """Queue one run of the graph. The PyTorch engine also takes a tensor that is on its device."""
