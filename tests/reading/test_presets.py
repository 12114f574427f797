import pytest

from fairmiss_stats.reading import adult
from fairmiss_stats.reading.presets import FilledRoles, fill_roles

PRESET = adult.preset(("age", "fnlwgt", "race", "sex", "hours", "income"))


@pytest.mark.parametrize(
    ("given", "filled"),
    [
        ((None, None, None), ("income", "sex", ">50K", True)),
        ((" Income", "race", None), (" Income", "race", ">50K", True)),
        ((None, None, False), ("income", "sex", False, True)),
        (("hours", None, None), ("hours", "sex", None, False)),
    ],
)
def test_a_preset_fills_what_was_not_given(given, filled):
    roles = fill_roles(PRESET, *given)
    assert (roles.outcome, roles.group, roles.positive, roles.has_preset_outcome) == filled


def test_a_column_with_another_role_is_no_feature():
    assert fill_roles(PRESET, None, None).features_without([]) == ["age", "race", "hours"]
    assert fill_roles(PRESET, "Hours", "RACE").features_without(["RACE", None]) == ["age"]


def test_other_data_keeps_what_was_given():
    assert fill_roles(None, "income", None) == FilledRoles("income", None, None)
