import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.metrics import r2_score

from quadrat import QuadratError
from quadrat.biomass.data.labels import read_labels
from quadrat.biomass.data.masses import read_masses
from quadrat.biomass.data.targets import CSIRO
from quadrat.biomass.metrics import weighted_r2
from quadrat.io.tables.roles import column_option, table_options


def labels(columns, choices=None, **options):
    """The first photo's masses by name, and the units."""
    rows = max(np.size(cells) for cells in columns.values())
    with table_options(choices):
        given = read_masses(pd.DataFrame({"photo": [f"{n}.jpg" for n in range(rows)], **columns}), **options)
    masses = read_labels(given)[1]
    given.table.check()
    return masses.iloc[0].to_dict(), given.units


FIVE = {"green": 10, "dead": 5, "clover": 3, "gdm": 13, "total": 18}


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"green_g": 10, "dead_g": 5, "clover_g": 3}, FIVE),
        ({"Dry_Green_g": 10, "GDM_g": 13, "Dry_Total_g": 18}, FIVE),
        ({"green_g": 10, "dead_g": "", "clover_g": 3, "total_g": 18, "gdm_g": 13, "photo": ["a"]}, FIVE),
        ({"Dry weight (g)": 6, "bag_g": 7, "nitrogen_kg_ha": 50}, {"total": 6}),
        ({"Dry weight incl. bag (g)": 25, "Bag (g)": 7}, {"total": 18}),
        ({"gross_g": 25, "tare_g": 7, "net_g": 18}, {"total": 18}),
        ({"total_g": 18, "CP (% DM)": 21, "ME (MJ/kg DM)": 11.2, "N (kg N/ha)": 50}, {"total": 18}),
        ({"green_g": 10, "dead_g": 5, "clover_g": 3, "Oven temp": 60.5, "dead_g_sd": 1}, FIVE),
        ({"grass_g": 4, "Capeweed (g)": 5}, {"grass": 4, "capeweed": 5, "total": 9}),
        ({"Oven dry weight (g)": 18, "DM %": 20}, {"total": 18}),
        ({"Pasture cover (kg DM/ha)": "2,000", "Quadrat size (m)": "0.5 x 0.5"}, {"total": 50}),
        ({"Biomass (kg ha-1)": 2000, "frame_length_cm": 50, "frame_width_cm": 25}, {"total": 25}),
        ({"Ryegrass (g)": 4, "Sub clover (g)": 5}, {"ryegrass": 4, "sub_clover": 5, "total": 9}),
        (
            {"grass_g": [4, 8, 12], "clover_g": [5, 10, 15], "weeds_g": [1, 2, 3]},
            {"grass": 4, "clover": 5, "weeds": 1, "total": 10},
        ),
        ({"grass_g": 4, "Sub-clover_g": 5}, {"grass": 4, "sub_clover": 5, "total": 9}),
        ({"cut-grass_g": 4, "cut-dead_g": 5}, {"grass": 4, "dead": 5, "total": 9}),
        ({"fresh_g": 500, "Sub-sample wet (g)": 100, "Sub-sample dry (g)": 20}, {"total": 100}),
        ({"total_fw_g": 500, "sample_fw_g": 100, "sample_dw_g": 20}, {"total": 100}),
        ({"Wet weight (kg)": 0.5, "Moisture (%)": 80}, {"total": 100}),
        ({"fresh_g": 100, "dry_g": 20}, {"total": 20}),
        ({"green_g": 3, "dead_g": 1, "sum_g": 4}, {"green": 3, "dead": 1, "total": 4}),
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
    long = {"photo": ["a"] * 3, "target_name": ["grass_g", "weeds_g", "urea_kg_ha"], "target": [3, 1, 9]}
    assert labels(long)[0] == pytest.approx({"grass": 3, "weeds": 1, "total": 4})


def test_a_frame_is_never_guessed():
    assert list(labels({"total_g": 18})[1].factors) == ["g"]
    assert list(labels({"total_kg_ha": 1800})[1].factors) == ["kg_ha"]
    with pytest.raises(QuadratError, match="not a frame size"):
        labels({"total_g": 18, "frame": "0.5x0.5"})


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
        ({"fresh_g": 100}, "no dm_percent"),
        ({"score": 100}, "no dry weights"),
        ({"green_g": 3, "dead_g": 1, "clover_fresh_g": 2}, "'clover_fresh_g': it is a fresh mass"),
        ({"fresh_g": 500, "dry_g": 50, "dm_percent": 20}, "row 2, column 'dry_g': it is 50, but fresh"),
        ({"total_g": 50, "quadrat_area_m2": 0.25}, "does not give both sides.*--frame"),
        ({"total_g": 50, "frame": "70x30", "Cut area (m2)": 0.25}, "does not fit a 70×30 cm frame"),
        ({"total_t_ha": 2345}, "more than any sward"),
        ({"photo": ["a", "b"], "total_g": 1, "frame": ["50x50", "70x30"]}, "row 3, column 'frame'"),
        ({"total_g": 50, "total_kg_ha": 900, "frame": "50x50"}, "row 2, column 'total_kg_ha'"),
    ],
)
def test_bad_weights(columns, message):
    with pytest.raises(QuadratError, match=message):
        labels(columns)


@pytest.mark.parametrize(
    ("columns", "role", "header", "total"),
    [
        ({"weight_g": 100, "dm_percent": 20}, "total_fresh_g", "weight_g", 20),
        ({"Yield (g)": 100, "Dry matter %": 20}, "total_dry_g", "Yield (g)", 100),
        ({"fresh_g": 500, "subsample_fresh_g": 250, "dry_g": 50}, "subsample_dry_g", "dry_g", 100),
        ({"fresh_g": 500, "dry_g": 20}, "total_dry_g", "dry_g", 20),
        ({"dry_g": 25, "bag_g": 7}, "total_gross_g", "dry_g", 18),
        ({"grass_g": 3, "dead_g": 1, "Serradella (g)": 2}, "serradella_g", "Serradella (g)", 6),
        ({"grass_g": 3, "dead_g": 1, "Seed heads (g)": 2}, "seed_heads_g", "Seed heads (g)", 6),
        ({"grass_g": 3, "dead_g": 1, "N fixers (g)": 2}, "n_fixers_g", "N fixers (g)", 6),
        ({"Forage (g)": 9, "Weeds (g)": 2}, "other_g", "Forage (g)", 11),
        ({"fresh_g": 500, "subsample_g": 250, "dry_g": 50}, "total_dry_g", "dry_g", 50),
        ({"weight_g": 100, "Dry matter (g/kg)": 200}, "total_fresh_g", "weight_g", 20),
        ({"weight_g": 100, "MC %": 80}, "total_fresh_g", "weight_g", 20),
        ({"weight_g": 100, "Lab result (%)": 20}, "total_dry_g", "weight_g", 100),
        ({"gross_g": 25, "Tare": 7}, "tare_g", "Tare", 18),
        ({"dry_g": 25, "Subsample": 100}, "ignore", "Subsample", 25),
        ({"total_g": 9, "roots_g": 2}, "ignore", "roots_g", 9),
        ({"green_g": 3, "dead_g": 1, "Clover": 2}, "clover_g", "Clover", 6),
        ({"grass_g": 3, "Sorrel": 2, "dead_g": 1}, "sorrel_g", "Sorrel", 6),
        ({"grass_g": 3, "dead_g": 1, "Sorrel": 2.5}, "sorrel_g", "Sorrel", 6.5),
        (
            {"Sown (kg/ha)": 900, "Weeds (kg/ha)": 100, "Dead (kg/ha)": 50, "frame": "50x20"},
            "sown_part_kg_ha",
            "Sown (kg/ha)",
            10.5,
        ),
        ({"Grass low (g)": 4, "clover_g": 2, "dead_g": 1}, "grass_low_part_g", "Grass low (g)", 7),
        ({"Weight": 100}, "total_g", "Weight", 100),
        (
            {"leaf_g": [3, 4, 8], "stem_g": [1, 5, 2], "green_g": [4, 9, 10], "dead_g": 1},
            "ignore",
            "green_g",
            5,
        ),
    ],
)
def test_a_mass_in_doubt_stops_the_run_with_an_option_that_settles_it(columns, role, header, total):
    with pytest.raises(QuadratError, match=re.escape(column_option(role, header))):
        labels(columns)
    assert labels(columns, {role: header})[0]["total"] == pytest.approx(total)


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
    assert weighted_r2(truth, predicted, CSIRO.r2_weights) == pytest.approx(expected)
