"""Opening a timm classifier. It is converted once, and then read from the cache without torch."""

import shutil
from contextlib import suppress

from quadrat.errors import QuadratError
from quadrat.io.models.model_folder import StoredModel, read_model
from quadrat.species.classifiers.sources import Source
from quadrat.vision.cache import mark_used


def read_classifier(source: Source) -> StoredModel:
    with suppress(QuadratError):  # absent or damaged
        mark_used(source.converted)
        return read_model(source.converted)
    from quadrat.species.classifiers.conversion import convert

    model = convert(source)
    with suppress(QuadratError):  # another run that shares the cache was quicker
        return read_model(source.converted)
    shutil.rmtree(source.converted, ignore_errors=True)
    model.save(source.converted, overwrite=True)
    return read_model(source.converted)
