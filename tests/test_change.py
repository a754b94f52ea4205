from datetime import date

import pytest

from quadrat import QuadratError
from quadrat.run.change import changes
from quadrat.run.visits import Visit


def pairs(*visits, usable=None):
    found = changes(visits, usable or [True] * len(visits))
    return [(*change.columns.values(), change.before.rows, change.after.rows) for change in found]


def test_successive_visits_of_each_plot_are_paired():
    days = [date(2024, 6, 1), date(2024, 5, 1), date(2024, 5, 1), date(2024, 5, 15), date(2024, 7, 1)]
    visits = [*(Visit(day, plot_name="a") for day in days), Visit(days[0], plot_name="b"), Visit(days[0])]
    assert pairs(*visits, usable=[True, True, True, False, True, True, True]) == [
        ("a", "2024-05-01", "2024-06-01", 31, [1, 2], [0]),
        ("a", "2024-06-01", "2024-07-01", 30, [0], [4]),
    ]


@pytest.mark.parametrize(
    ("first", "last"), [("week 2", "week 10"), ("Dec 2023", "Apr 2024"), ("May", "August"), ("2021", "2022")]
)
def test_visits_without_days_keep_the_order_of_time(first, last):
    visits = (Visit(period=period, plot_name="a") for period in (last, first))
    assert pairs(*visits) == [("a", first, last, None, [1], [0])]


@pytest.mark.parametrize(
    ("periods", "message"), [(("autumn", "spring"), "came first"), (("", ""), "no photo has a date")]
)
def test_change_is_refused_where_it_is_not_known(periods, message):
    with pytest.raises(QuadratError, match=message):
        pairs(*(Visit(period=period, plot_name="a") for period in periods))
