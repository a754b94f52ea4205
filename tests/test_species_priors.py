import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from quadrat.species.data.names import Flora
from quadrat.species.data.plots import Plot, from_name
from quadrat.species.methods.head import log_odds
from quadrat.species.priors.scores import adjust, context_of, prior_names
from quadrat.species.recipe import load_recipe

ALL = {"consensus_boost": 10, "year_boost": 3, "cluster_prior": 3}


def plot(name, site="", year=None, cluster=""):
    return Plot(farm=site, plot_name=f"{site}/{name}", period=str(year or ""), cluster=cluster)


def adjusted(raw, plots, settings, digests=None):
    raw = np.array(raw, np.float32)
    context = context_of(plots, digests or list(map(str, range(len(raw)))), raw, clusters=0)
    return adjust(raw, raw >= 0.5, context, None, load_recipe("dense", settings))


def test_consensus_by_hand():
    # Species 0 is in one of the two other plots, so it gains 1 + 2 × ½ over species 1.
    plots = [plot(name, "site") for name in "abc"] + [plot("d", "elsewhere")]
    result = adjusted([[0.4, 0.4], [0.9, 0], [0, 0], [0, 0.9]], plots, {"consensus_boost": 2})
    odds = 0.4 / 0.6 * np.array([2, 1]) / ((0.4 * 2 + 0.4 + 1) / (0.4 + 0.4 + 1))
    assert result.scores[0] == pytest.approx(odds / (1 + odds))
    assert prior_names(result.changed_by[0, 0]) == "consensus"


def test_year_boost_uses_only_other_years_of_the_same_plot():
    plots = [
        plot("a", "s", year=2020),
        plot("a", "s", year=2021),
        plot("a", "s", year=2020),
        plot("a", "t", year=2021),
    ]
    raw = [[0.4, 0.4, 0.4], [0.9, 0, 0], [0, 0.9, 0], [0, 0, 0.9]]
    scores = adjusted(raw, plots, {"year_boost": 3}).scores[0]
    assert scores[0] > 0.5 > 0.4 > scores[1] == scores[2]


def test_a_photo_and_its_copies_are_not_its_evidence():
    raw = [[0.9, 0.4], [0.9, 0.4]]
    plots = [plot("a", "s", year=2020), plot("b", "s", year=2021)]
    assert adjusted(raw[:1], plots[:1], ALL).scores.tolist() == np.float32(raw[:1]).tolist()
    assert not adjusted(raw, plots, ALL, digests=["same", "same"]).changed_by.any()
    assert adjusted(raw, plots, ALL).changed_by.any()


@given(st.integers(0, 10**6))
def test_priors_tip_but_never_invent_whatever_the_order(seed):
    rng = np.random.default_rng(seed)
    raw = (rng.random((12, 6)) ** 4).astype(np.float32)
    plots = [
        plot(str(rng.integers(4)), str(rng.integers(2)), year=int(rng.integers(2020, 2023))) for _ in raw
    ]
    scores = adjusted(raw, plots, ALL).scores
    assert (scores[raw < 0.02] == raw[raw < 0.02]).all()
    assert np.abs(log_odds(scores) - log_odds(raw)).max() <= np.log(4) + 0.01
    assert adjusted(raw[::-1], plots[::-1], ALL).scores[::-1] == pytest.approx(scores, abs=1e-5)


def test_clusters_come_from_a_column_or_from_each_sites_photos():
    embeddings = np.array([[1, 0], [1, 0.1], [0, 1], [0.1, 1], [0, 1], [1, 0]])
    plots = [plot(str(n), site) for n, site in enumerate("aaabbc")]
    found = context_of(plots, list("uvwxyz"), embeddings, 2).clusters
    assert pd.factorize(found)[0].tolist() == [0, 0, 0, 1, 1, 0]
    given = [plot(str(n), cluster=cluster) for n, cluster in enumerate("xyxyxy")]
    assert context_of(given, list("uvwxyz"), embeddings, 2).clusters.tolist() == [0, 1] * 3


def test_plantclef_names(data):
    plots = [from_name(name) for name in pd.read_csv(data / "plantclef/example_submission.csv")["quadrat_id"]]
    assert len({named.plot for named in plots}) == 656
    assert {"CBN-PdlC", "CBN-Pla", "RNNB", "OPTMix", "LISAH-BVD"} < {named.farm for named in plots}
    assert from_name("IMG-20240101.jpg") == from_name("a-20241399.jpg") == Plot()


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Taxus baccata", [0]),
        ("taxus  BACCATA l.", [0]),
        ("Dryopteris filix-mas Schott", [1]),
        ("Salvia x sylvestris", [2]),
        ("Festuca rubra ssp. commutata Gaudin", [3]),
        ("Festuca rubra", [3, 4]),
        ("Taxus baccata subsp. baccata", [0]),
        ("Fat_hen", [5]),
        ("Fat Hen Two", []),
        ("Taxus", []),
        ("Taxus brevifolia Nutt.", []),
    ],
)
def test_names_match_with_or_without_authorities(name, expected):
    flora = Flora(
        [
            *("Taxus baccata L.", "Dryopteris filix-mas (L.) Schott", "Salvia × sylvestris L."),
            *("Festuca rubra L. subsp. commutata", "Festuca rubra subsp. juncea (Hack.) K.Richt.", "Fat Hen"),
        ]
    )
    assert flora.find(name) == expected


def test_every_plantclef_species_is_found_by_its_bare_name(data):
    names = pd.read_csv(data / "plantclef/species_id_to_name.txt", sep=";")["species"]
    flora = Flora(names)
    bare = names.str.extract(r"^((?:× )?\S+ (?:× |sect\. )?\S+)")[0]
    assert [name for place, name in enumerate(bare) if place not in flora.find(name)] == []
