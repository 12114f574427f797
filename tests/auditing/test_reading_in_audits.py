from pathlib import Path

import pandas as pd
import pytest

import fairmiss_stats as fm
from fairmiss_stats import FairmissError

CLEAN = pd.read_csv(Path(__file__).parents[1] / "inputs" / "clean.csv")
ROLES = {"outcome": "y", "group": "sex", "prediction": "yhat"}


@pytest.fixture
def exempt(tmp_path):
    ltv = pd.Series(CLEAN.index * 7 % 240 / 4 + 40, dtype=object).mask(CLEAN.index % 10 == 3, "Exempt")
    CLEAN.assign(ltv=ltv).to_csv(path := tmp_path / "exempt.csv", index=False)
    return path


@pytest.mark.parametrize("roles", [ROLES, {"outcome": "y", "group": "sex", "learner": "logistic"}])
def test_a_word_among_numbers_without_a_role_stops_nothing(exempt, roles):
    audit = fm.audit(exempt, **roles)
    report = audit.to_markdown()
    assert "bands of their numbers" in report and "Exempt" not in report + str(audit.run.facts)


@pytest.mark.parametrize("role", ["outcome", "prediction", "group", "weights"])
def test_in_a_role_it_is_refused(exempt, role):
    with pytest.raises(FairmissError, match=r"`na={'ltv': 'Exempt'}`"):
        fm.audit(exempt, **ROLES | {role: "ltv"})


def test_the_repeat_command_has_the_text_options(tmp_path):
    (path := tmp_path / "x.csv").write_text(CLEAN.to_csv(index=False), encoding="utf-16")
    report = fm.audit(path, **ROLES, encoding="utf-16", skip=1, names=list(CLEAN)).to_markdown()
    assert all(each in report for each in ("encoding='utf-16'", "skip=1", "names=['age', 'score', 'sex', 'y', 'yhat']"))
