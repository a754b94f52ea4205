"""Both ridge heads against the same steps written plainly with scikit-learn."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import RobustScaler, StandardScaler

from quadrat import QuadratError
from quadrat.biomass.methods.linear import average_in_grams
from quadrat.biomass.methods.ridge import fit_ridge
from quadrat.biomass.methods.stacked import fit_stacked
from quadrat.biomass.recipe import load_recipe
from quadrat.learn.folds import assign_folds
from quadrat.vision.graph import tapped_blocks

random = np.random.default_rng(0)
latent = random.normal(size=(50, 3))
ALL_VIEWS = (latent @ random.normal(size=(3, 60)) + random.normal(size=(50, 60))).reshape(50, 3, 20) * 3 + 1
VIEWS, NEW = ALL_VIEWS[:40], ALL_VIEWS[40:]
MASSES = np.exp(2 + 0.4 * latent[:40, :2] + 0.2 * random.normal(size=(40, 2)))
GROUPS = np.arange(40) // 5


def test_ridge_picks_the_penalty_that_leaving_groups_out_prefers():
    recipe = load_recipe("ridge", {"spaces": ["raw"], "alphas": [0.001, 0.3, 100.0]})
    scaler = StandardScaler().fit(VIEWS.reshape(40, -1))
    features = scaler.transform(VIEWS.reshape(40, -1))

    def error(ridge):
        return np.sum(
            (cross_val_predict(ridge, features, MASSES, groups=GROUPS, cv=LeaveOneGroupOut()) - MASSES) ** 2
        )

    best = min((Ridge(alpha * 60) for alpha in recipe.alphas), key=error)
    assert best.alpha == pytest.approx(18)
    expected = best.fit(features, MASSES).predict(scaler.transform(NEW.reshape(10, -1)))
    assert average_in_grams(fit_ridge(VIEWS, MASSES, GROUPS, recipe), NEW.reshape(10, -1)) == pytest.approx(
        expected
    )


def test_square_roots_do_not_bias_the_mean():
    noise = np.random.default_rng(1)
    views, masses = noise.normal(size=(400, 1, 5)), noise.gamma(1.5, 20, (400, 1))
    heads = fit_ridge(views, masses, np.arange(400) // 20, load_recipe("ridge", {}))
    assert average_in_grams(heads, views[:, 0]).mean() == pytest.approx(masses.mean(), rel=0.02)


def test_stacked_ridge_is_the_published_stack():
    stacks = []
    for fold_count in (2, 3, 5):
        folds = assign_folds(np.arange(40), fold_count, 0)
        for values, back in [(MASSES, np.asarray), (np.log1p(MASSES), np.expm1)]:
            held_out, new = np.zeros((40, 3, 2)), np.zeros((10, 3, 2))
            for view, fold in np.ndindex(3, fold_count):
                ridge = make_pipeline(RobustScaler(), Ridge(5)).fit(
                    VIEWS[folds != fold, view], values[folds != fold]
                )
                held_out[folds == fold, view] = ridge.predict(VIEWS[folds == fold, view])
                new[:, view] += ridge.predict(NEW[:, view]) / fold_count
            stacks.append(
                back([Ridge(1).fit(held_out[..., t], values[:, t]).predict(new[..., t]) for t in (0, 1)]).T
            )
    heads = fit_stacked(VIEWS, MASSES, GROUPS, load_recipe("stacked-ridge", {}))
    assert average_in_grams(heads, NEW.reshape(10, -1)) == pytest.approx(np.mean(stacks, axis=0))


@pytest.mark.parametrize(("fit", "name"), [(fit_ridge, "ridge"), (fit_stacked, "stacked-ridge")])
def test_a_target_learns_from_the_cuts_that_have_it(fit, name):
    recipe, partial = load_recipe(name, {}), MASSES.copy()
    partial[:15, 0] = np.nan
    alone = average_in_grams(fit(VIEWS[15:], MASSES[15:, :1], GROUPS[15:], recipe), NEW.reshape(10, -1))
    assert average_in_grams(fit(VIEWS, partial, GROUPS, recipe), NEW.reshape(10, -1))[:, :1] == pytest.approx(
        alone
    )


def test_taps():
    published = load_recipe("stacked-ridge", {}).taps
    assert tapped_blocks(published, 40) == (35, 38, 40)
    assert tapped_blocks(published, 12) == (10, 11, 12)
    assert tapped_blocks([1, -1], 12) == (1, 12)
    with pytest.raises(QuadratError, match="blocks 1 to 12"):
        tapped_blocks([13], 12)
