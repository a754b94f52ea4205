"""Settles which ground each photo measures: a frame in it, all of it, or an area that a height gives.

`framed` notes what the user said. `Framer` then looks at a photo, as the pipeline has it do for every one.
"""

from quadrat.run.framing.columns import framed, framing_columns
from quadrat.run.framing.framer import Framer
from quadrat.run.framing.kinds import FramedEntry, Framing, Kind
from quadrat.run.framing.sizes import given_frame

__all__ = ["FramedEntry", "Framer", "Framing", "Kind", "framed", "framing_columns", "given_frame"]
