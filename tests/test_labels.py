import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.metrics import r2_score

from quadrat import QuadratError
from quadrat.biomass.data.cuts import read_labels
from quadrat.biomass.data.masses import read_weights
from quadrat.biomass.data.targets import CSIRO
from quadrat.biomass.data.units import parse_frame
from quadrat.biomass.metrics import weighted_r2
from quadrat.io.table import read_table


def labels(columns, **options):
    """The first photo's masses by name, and the units."""
    weights = read_weights(read_table(pd.DataFrame({"photo": ["a.jpg"], **columns})), **options)
    masses = read_labels(weights)[1]
    weights.table.check()
    return masses.iloc[0].to_dict(), weights.units


FIVE = {"green": 10, "dead": 5, "clover": 3, "gdm": 13, "total": 18}


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"green_g": 10, "dead_g": 5, "clover_g": 3}, FIVE),
        ({"Dry_Green_g": 10, "GDM_g": 13, "Dry_Total_g": 18}, FIVE),
        ({"green_g": 10, "dead_g": "", "clover_g": 3, "total_g": 18, "gdm_g": 13, "photo": ["a"]}, FIVE),
        ({"Dry weight (g)": 18, "bag_g": 7, "nitrogen_kg_ha": 50}, {"total": 18}),
        ({"kg DM/ha": 2000, "frame": "50 x 50 cm"}, {"total": 50}),
        ({"yield t/ha": 2, "frame": "0.5x0.5 m"}, {"total": 50}),
        ({"Fresh weight (g)": 200, "DM %": "18%"}, {"total": 36}),
        ({"fresh_g": 200, "dm_percent": 18, "dry_g": 35}, {"total": 35}),
        ({"green_g": 3, "dead_g": 1, "Total pasture (g)": 4}, {"green": 3, "dead": 1, "total": 4}),
        ({"green_g": 3, "Dead (gm)": 1, "plate_meter_kg_ha": 900}, {"green": 3, "dead": 1, "total": 4}),
        ({"kikuyu_g": 3, "sorrel_g": 1, "total_g": 4}, {"kikuyu": 3, "sorrel": 1, "total": 4}),
        ({"grass_g": 10, "weeds_g": 4}, {"grass": 10, "weeds": 4, "total": 14}),
        ({"clover_g": 4, "total_g": 10}, {"clover": 4, "other": 6, "total": 10}),
        ({"gdm_g": 4, "total_g": 10}, {"gdm": 4, "dead": 6, "total": 10}),
        (
            {"grass_fresh_g": 100, "weeds_fresh_g": 50, "weeds_dm_percent": 10, "dm_percent": 20},
            {"grass": 20, "weeds": 5, "total": 25},
        ),
    ],
)
def test_ways_to_give_weights(columns, expected):
    assert labels(columns)[0] == pytest.approx(expected)


def test_the_long_form_is_the_csiro_preset():
    names = ["Dry_Clover_g", "Dry_Dead_g", "Dry_Green_g", "Dry_Total_g", "GDM_g"]
    masses, units = labels({"photo": ["a.jpg"] * 5, "target_name": names, "target": [3, 5, 10, 18, 13]})
    assert masses == FIVE
    assert units.factors["kg_ha"] == pytest.approx(47.62, abs=0.005)


def test_the_long_form_takes_the_same_weights_as_the_wide():
    long = {"photo": ["a"] * 3, "target_name": ["grass_g", "weeds_g", "bag_g"], "target": [3, 1, 9]}
    assert labels(long)[0] == pytest.approx({"grass": 3, "weeds": 1, "total": 4})


def test_a_frame_is_never_guessed():
    assert list(labels({"total_g": 18})[1].factors) == ["g"]
    assert list(labels({"total_kg_ha": 1800})[1].factors) == ["kg_ha"]
    with pytest.raises(ValueError, match="not a frame size"):
        parse_frame("0.5x0.5")


def test_a_blank_is_missing_not_zero():
    masses, _ = labels({"photo": ["a", "b"], "grass_g": ["", 5], "weeds_g": ["", 1], "total_g": [9, 6]})
    assert masses == pytest.approx({"grass": np.nan, "weeds": np.nan, "total": 9}, nan_ok=True)


def test_components_can_be_chosen():
    assert list(
        labels({"a_g": 1, "b_g": 2, "roots_g": 9}, components=["a", "b"])[0].values()
    ) == pytest.approx([1, 2, 3])


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"total_g": -1}, "row 2, column 'total_g': a weight cannot be negative"),
        (
            {"grass_g": 30, "weeds_g": 4, "total_g": 20},
            r"row 2, column 'total_g': total is 20.0 g, but grass \+ weeds",
        ),
        (
            {"photo": ["a", "a"], "total_g": [1, 2]},
            "row 3, column 'total_g': a has another total weight in row 2",
        ),
        (
            {"fresh_g": 100, "dm_percent": 0.18},
            "row 2, column 'dm_percent': 0.18 is not a dry-matter percentage",
        ),
        ({"fresh_g": 100}, "no dry weights"),
        ({"total": 100}, "no dry weights"),
        ({"green_g": 3, "dead_g": 1, "sum_g": 4}, "'sum' may not be part of the cut"),
        ({"green_g": 3, "dead_g": 1, "Clover": 2}, "column 'Clover' has no unit"),
        ({"green_g": 3, "dead_g": 1, "clover_fresh_g": 2}, "'clover' is fresh weight"),
        ({"fresh_g": 500, "dry_g": 20, "dm_percent": 20}, "row 2, column 'dry_g': it is 20, but fresh"),
        ({"total_t_ha": "2.345", "plots": "1,2"}, "could be 2.345 or 2345"),
        ({"total_t_ha": 2345}, "more than any sward"),
        ({"photo": ["a", "b"], "total_g": 1, "frame": ["50x50", "70x30"]}, "row 3, column 'frame'"),
        ({"total_g": 50, "total_kg_ha": 900, "frame": "50x50"}, "row 2, column 'total_kg_ha'"),
    ],
)
def test_bad_weights(columns, message):
    with pytest.raises(QuadratError, match=message):
        labels(columns)


@given(arrays(float, (3, 5), elements=st.floats(-50, 500)), st.sampled_from(["total", "parts"]))
def test_reconciled_masses_add_up(raw, how):
    green, dead, clover, gdm, total = masses = CSIRO.reconcile(raw, how).T
    assert masses.min() >= 0
    assert np.allclose(gdm, green + clover)
    assert np.allclose(total, gdm + dead)
    kept = 4 if how == "total" else 0
    assert np.allclose(masses[kept], raw[:, kept].clip(0))


@pytest.mark.parametrize("seed", range(5))
def test_weighted_r2_is_one_r2_over_all_pairs(seed):
    truth, predicted = np.random.default_rng(seed).gamma(2, [5, 2, 1, 8, 20], (2, 30, 5))
    weights = np.tile([0.1, 0.1, 0.1, 0.2, 0.5], 30)
    expected = r2_score(truth.ravel(), predicted.ravel(), sample_weight=weights)
    assert weighted_r2(truth, predicted, CSIRO.weight_row) == pytest.approx(expected)
