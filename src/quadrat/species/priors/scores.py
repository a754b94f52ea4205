"""Priors: what other photos say about a plot. They tip a doubtful species, and never invent one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from quadrat.learn.folds import Labels, codes
from quadrat.run.familiar import unit_length
from quadrat.species.data.plots import Plot
from quadrat.species.methods.head import log_odds, probability
from quadrat.species.methods.windows import Array, Rows
from quadrat.species.metrics import Presence
from quadrat.species.recipe import Priors

NAMES = ("consensus", "year", "cluster", "geo")  # bit n of `changed_by` is the nth
_NOTICEABLE = 0.01


@dataclass(frozen=True)
class Context:
    """Codes for each photo."""

    plots: Labels
    clusters: Labels
    years: Labels  # -1 where unknown
    digests: Labels


@dataclass(frozen=True)
class Adjusted:
    scores: Array
    changed_by: NDArray[np.uint8]


def are_on(priors: Priors) -> bool:
    return bool(priors.consensus_boost or priors.year_boost or priors.cluster_prior)


def context_of(plots: Sequence[Plot], digests: Sequence[str], embeddings: Rows, clusters: int) -> Context:
    """A photo of no known plot is a plot of its own."""
    keys = [plot.plot_name or digest for plot, digest in zip(plots, digests, strict=True)]
    sites = codes([plot.farm or key for plot, key in zip(plots, keys, strict=True)])
    if any(plot.cluster for plot in plots):
        groups = codes([plot.cluster or key for plot, key in zip(plots, keys, strict=True)])
    else:
        groups = _clusters(embeddings, sites, clusters) if clusters else sites
    return Context(codes(keys), groups, np.array([plot.year or -1 for plot in plots]), codes(digests))


def _clusters(embeddings: Rows, sites: Labels, wanted: int) -> Labels:
    """k-means on the photos, and then each site's commonest cluster."""
    from sklearn.cluster import KMeans

    unit = unit_length(embeddings)
    distinct, places = np.unique(unit, axis=0, return_inverse=True)  # sorted, so the photos' order is moot
    found = KMeans(min(wanted, len(distinct)), n_init=4, random_state=0).fit_predict(distinct)[places]
    return pd.Series(found).groupby(sites).transform(lambda site: site.mode().min()).to_numpy(np.int64)


def _evidence(raw: Array, seen: Presence, context: Context) -> Iterator[tuple[int, Array]]:
    """For each photo, (prior, species) shares from photos that are not itself, nor copies of it."""
    plots, years = context.plots, context.years
    in_plot, mean_in_plot = np.zeros((2, plots.max() + 1, raw.shape[1]), np.float32)
    for plot in range(plots.max() + 1):
        in_plot[plot], mean_in_plot[plot] = seen[plots == plot].any(axis=0), raw[plots == plot].mean(axis=0)
    for cluster in np.unique(context.clusters):
        members = np.unique(plots[context.clusters == cluster])
        sightings, means = in_plot[members].sum(axis=0), mean_in_plot[members].sum(axis=0, dtype=np.float64)
        for photo in np.flatnonzero(context.clusters == cluster):
            shares = np.zeros((3, raw.shape[1]), np.float32)
            copies = context.digests == context.digests[photo]
            itself = np.intersect1d(plots[copies], members)
            if others := len(members) - len(itself):
                shares[0] = (sightings - in_plot[itself].sum(axis=0)) / others
                elsewhere = (means - mean_in_plot[itself].sum(axis=0, dtype=np.float64)).clip(0)
                shares[2] = elsewhere / max(elsewhere.max(), 1e-6)
            earlier = (plots == plots[photo]) & (years != years[photo]) & (years >= 0) & ~copies
            if years[photo] >= 0 and earlier.any():
                each = [seen[earlier & (years == year)].any(axis=0) for year in np.unique(years[earlier])]
                shares[1] = np.mean(each, axis=0)
            yield int(photo), shares


def adjust(
    raw: Array, seen: Presence, context: Context | None, allowed: Presence | None, priors: Priors
) -> Adjusted:
    """`seen` is what the raw scores list."""
    scores, changed_by = raw.copy(), np.zeros(raw.shape, np.uint8)
    if allowed is not None:
        scores *= allowed
        seen = seen & allowed
        changed_by[~allowed] = 1 << NAMES.index("geo")
    if context is None or not are_on(priors):
        return Adjusted(scores, changed_by)
    strengths = np.array([priors.consensus_boost, priors.year_boost, priors.cluster_prior])[:, None]
    limit, plain = np.log(priors.prior_limit), scores.copy()
    for photo, shares in _evidence(plain, seen, context):
        doubtful = np.flatnonzero((plain[photo] >= priors.prior_floor) & (plain[photo] > 0))
        if not len(doubtful):
            continue
        before = plain[photo, doubtful]
        factors = 1 + strengths * shares[:, doubtful]
        # Relative to the photo's other species and to "nothing", so that a rich cluster does not lift all.
        gains = np.log(factors) - np.log((factors @ before + 1) / (before.sum() + 1))[:, None]
        total = gains.sum(axis=0).clip(-limit, limit)
        moved = np.abs(total) > _NOTICEABLE
        scores[photo, doubtful[moved]] = probability(log_odds(before) + total)[moved]
        bits = (np.abs(gains) > _NOTICEABLE / 3).T @ (1 << np.arange(3))
        changed_by[photo, doubtful[moved]] = bits[moved]
    return Adjusted(scores, changed_by)


def prior_names(changed_by: int) -> str:
    return ", ".join(name for bit, name in enumerate(NAMES) if changed_by >> bit & 1)
