"""Whether a picture's map is probably wrong."""

import numpy as np
from numpy.typing import NDArray

from quadrat.cover.inference.stitch import Job
from quadrat.cover.inference.windows import filled, padded, starts
from quadrat.run.familiar import Familiar, thinned
from quadrat.vision.clarity import clarity

_SIDE = 256  # of the parts of an enlarged picture that are checked
_PARTS = 32


def doubt(job: Job, familiar: Familiar | None) -> str | None:
    """The status of a picture that is in doubt, once its job has run."""
    if not familiar:
        return None
    embeddings = np.concatenate([window.outputs[0] for window in job.sample])
    scores = _clarity_as_taken(job) if max(job.factors) > 1 else []
    return familiar.doubt(embeddings, np.concatenate(scores or [window.clarity for window in job.sample]))


def _clarity_as_taken(job: Job) -> list[NDArray[np.float32]]:
    """Enlarging a picture for the model softens it, and that is no fault of the picture."""
    width, height = job.scene.size
    corners = [(left, top) for top in starts(height, _SIDE, 0) for left in starts(width, _SIDE, 0)]
    scores = []
    for left, top in thinned(np.array(corners), _PARTS).tolist():
        size = min(_SIDE, width), min(_SIDE, height)
        pixels, valid = job.scene.read((left, top, left + size[0], top + size[1]), size)
        if valid is None or valid.any():
            scores.append(clarity(padded(filled(pixels, valid), _SIDE)))
    return scores
