import numpy as np
import pandas as pd
import pytest

from tailwatch.evaluation.checks import chances_add_up, ranges_hold


def forecasts(rng, true_chance):
    chance = rng.uniform(0, 0.5, 400)
    happened = rng.random(400) < true_chance(chance)
    return pd.DataFrame(
        {"event": "loads", "unit": range(400), "chance": chance, "happened": happened}
    )


@pytest.mark.parametrize(("factor", "least", "most"), [(1, 0, 3), (1.7, 48, 50), (0.4, 48, 50)])
def test_chances_are_doubted_only_when_they_are_wrong(factor, least, most):
    rng = np.random.default_rng(0)
    checks = [chances_add_up(forecasts(rng, lambda chance: factor * chance)) for _ in range(50)]
    assert least <= sum(check.status == "warn" for check in checks) <= most


def test_rows_of_one_unit_count_as_one_surprise():
    rows = pd.DataFrame({"event": "loads", "chance": 0.1, "happened": np.arange(200) < 50})
    assert chances_add_up(rows.assign(unit=range(200))).status == "warn"
    together = chances_add_up(rows.assign(unit=np.arange(200) // 50))
    assert (together.status, together.detail) == ("pass", "They foresaw 20 loads (50 happened).")


def test_one_part_with_too_few_held_is_enough_to_warn():
    # At 87%, 100 tries hold 87 with a standard deviation of 3.4.
    assert ranges_hold("Ranges", [900, 82], [1000, 100], 0.9, "").status == "pass"
    assert ranges_hold("Ranges", [900, 72], [1000, 100], 0.9, "").status == "warn"
