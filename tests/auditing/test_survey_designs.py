"""Replicate weights, finite-population corrections and lonely units from columns, against R's survey."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import hadamard

import fairmiss_stats as fm
from benchmarks.surveys import ROLES, draw, population
from fairmiss_stats.data.survey.replicate_types import find_scheme
from fairmiss_stats.data.survey.replicates import hidden_units

pytestmark = pytest.mark.filterwarnings("ignore::fairmiss_stats.FairmissWarning")

# Each design is written as a public file has it: no strata or clusters beside replicate weights, and rounded weights.
IN_SURVEY = """
suppressMessages(library(survey)); data(api); data(nhanes); set.seed(2); setwd(commandArgs(TRUE))
roles <- function(data) transform(data, y = +(sch.wide == "Yes"), g = meals > 45, x = ell,
                                  s = round(plogis((api00 - api99 - 15) / 20), 6))
people <- transform(subset(nhanes, !is.na(HI_CHOL)), y = HI_CHOL, g = RIAGENDR == 1, x = 3 * race,
                    s = as.integer(agecat) / 4.5)[seq(1, 7800, 6), ]
strat <- transform(roles(apistrat), layer = snum %% 11, psu = snum %% 2, small = fpc / 10)
strat$few <- strat$snum %% 5 * (strat$layer > 1)
clustered <- svydesign(~dnum, weights = ~pw, data = roles(apiclus1))
paired <- svydesign(~psu, strata = ~layer, weights = ~pw, nest = TRUE, data = strat)
health <- svydesign(~SDMVPSU, strata = ~SDMVSTRA, weights = ~WTMEC2YR, nest = TRUE, data = people)
write <- function(name, design, table) {
  design <- update(design, right = +(y == (s >= 0.5)), loss = (y - s)^2)
  error <- function(design, formula) SE(svycontrast(svyby(formula, ~g, design, svymean, covmat = TRUE), c(1, -1)))
  errors <- c(error(design, ~right), error(subset(design, y == 1), ~right), error(design, ~loss),
              error(subset(design, x > 5), ~right))
  write.csv(table, paste0(name, ".csv"), row.names = FALSE); writeLines(paste(errors), paste0(name, ".txt"))
}
ship <- function(name, design) write(name, design, data.frame(design$variables[c("y", "g", "x", "s")],
  w = design$pweights, rep = round(unname(weights(design, "analysis")), 2)))
ship("JK1", as.svrepdesign(clustered)); ship("JKn", as.svrepdesign(health)); ship("BRR", as.svrepdesign(paired, "BRR"))
ship("Fay", as.svrepdesign(paired, "Fay", fay.rho = 0.3))
ship("bootstrap", as.svrepdesign(health, "subbootstrap", replicates = 100))
ship("bootstrap of n", as.svrepdesign(health, "bootstrap", replicates = 100))
pairs <- svydesign(~pmin(SDMVPSU, 2), strata = ~SDMVSTRA, weights = ~WTMEC2YR, nest = TRUE, data = people)
ship("Fay raked", postStratify(as.svrepdesign(pairs, "Fay", fay.rho = 0.5), ~g, svytable(~g, pairs)))
signs <- 2 * hadamard(79)[-1, ] - 1
factors <- 1 + (signs[1:200 %% 79 + 1, ] - signs[2:201 %% 79 + 1, ]) / 2^1.5
ship("ACS", svrepdesign(data = strat, weights = ~pw, repweights = factors * strat$pw, type = "ACS", mse = TRUE))
factors <- 1 + outer(strat$layer, 0:10, "==") * (2 * strat$psu - 1)
ship("JK2", svrepdesign(data = strat, weights = ~pw, repweights = factors * strat$pw, type = "JK2"))
plain <- function(name, design) write(name, design, design$variables)
plain("stratified", svydesign(~1, strata = ~stype, fpc = ~small, data = strat))
two <- transform(roles(apiclus2), rate1 = 0.6, rate2 = ave(snum, dnum, FUN = length) / fpc2)
plain("two stages", svydesign(~dnum + snum, fpc = ~fpc1 + fpc2, data = two))
plain("fractions", svydesign(~dnum + snum, fpc = ~rate1 + rate2, weights = ~pw, data = two))
for (rule in c("adjust", "average", "remove")) {
  options(survey.lonely.psu = rule)
  plain(rule, svydesign(~few, strata = ~layer, weights = ~pw, nest = TRUE, data = strat))
}
"""
REPLICATED = ["JK1", "JKn", "JK2", "BRR", "Fay", "Fay raked", "bootstrap", "bootstrap of n", "ACS"]
DESIGNS = {name: {"weights": "w", "replicate_weights": "rep.[0-9]+"} for name in REPLICATED} | {
    "stratified": {"strata": "stype", "fpc": "small"},
    "two stages": {"cluster": "dnum", "fpc": ["fpc1", "fpc2"]},
    "fractions": {"cluster": "dnum", "subcluster": "snum", "fpc": ["rate1", "rate2"], "weights": "pw"},
    **{
        rule: {"strata": "layer", "cluster": "few", "weights": "pw", "lonely_psu": rule}
        for rule in ("adjust", "average", "remove")
    },
}


@pytest.fixture(scope="module")
def shipped(rscript, tmp_path_factory):
    folder = tmp_path_factory.mktemp("surveys")
    rscript(IN_SURVEY, folder)
    return folder


def errors(audit, table="gaps", estimator="complete_case"):
    rows = audit.table(table)
    return rows[rows["estimator"] == estimator].groupby("metric")["std_error"].first()


@pytest.mark.parametrize("name", DESIGNS)
def test_standard_errors_are_surveys(name, shipped):
    theirs, path = np.loadtxt(shipped / f"{name}.txt"), shipped / f"{name}.csv"
    options = {"covariates": ["x"], "threshold": 0.5, "estimators": "complete_case"} | DESIGNS[name]
    whole = fm.audit(path, "y", "g", "s", **options)
    part = fm.audit(path, "y", "g", "s", where="x > 5", **options)
    ours = [*errors(whole)[["accuracy", "tpr", "brier"]], errors(part)["accuracy"]]
    assert ours == pytest.approx(theirs, rel=0.01 if name == "bootstrap of n" else 0.002)
    assert whole._analysis.facts().design.replicate_type == (name.split()[0] if name in REPLICATED else None)


@pytest.mark.parametrize("name", ["JKn", "two stages"])
def test_a_slice_is_a_subpopulation(name, shipped):
    frame = pd.read_csv(shipped / f"{name}.csv").assign(part=lambda each: np.where(each["x"] > 5, "a", "b"))
    options = {"covariates": ["x"], "threshold": 0.5, "estimators": "complete_case"} | DESIGNS[name]
    audit = fm.audit(frame, "y", "g", "s", by="part", **options)
    assert errors(audit, "slices")["accuracy"] == pytest.approx(np.loadtxt(shipped / f"{name}.txt")[3], rel=0.002)


def half_samples(rho=0.0, n_rows=640):
    rng = np.random.default_rng(4)
    psu = rng.integers(30, size=n_rows)
    frame = pd.DataFrame({"g": rng.choice(["a", "b"], n_rows), "x": rng.normal(size=n_rows)})
    frame["y"] = (frame["x"] + rng.normal(size=n_rows) > 0) * 1.0
    frame["s"], frame["w"] = 1 / (1 + np.exp(-frame["x"])), rng.uniform(10, 40, n_rows)
    factors = 1 + (1 - rho) * hadamard(16)[1 + psu // 2] * (2 * (psu % 2) - 1)[:, None]
    return frame.assign(**{f"r{at + 1}": frame["w"] * each for at, each in enumerate(factors.T)}), psu, factors


def quick(frame, **options):
    options = {"weights": "w", "replicate_weights": "r*", "estimators": "complete_case"} | options
    return fm.audit(frame, "y", "g", "s", **options)


def test_the_auc_and_a_change_are_worked_out_in_each_replicate():
    from sklearn.metrics import roc_auc_score

    frame, _, _ = half_samples(0.5)
    frame["old"] = frame["s"].sample(frac=1, random_state=0).to_numpy()
    audit = quick(frame, baseline="old", replicate_mse=True)

    def gap(score, weight):
        return np.subtract(*(roc_auc_score(f["y"], f[score], sample_weight=f[weight]) for _, f in frame.groupby("g")))

    gaps = np.array([[gap(score, name) for score in ("s", "old")] for name in frame.filter(regex=r"^(w|r\d+)$")])
    for table, values in (("gaps", gaps[:, 0]), ("changes", gaps[:, 0] - gaps[:, 1])):
        assert errors(audit, table)["auc"] == pytest.approx(np.sqrt(np.sum((values - values[0]) ** 2) / 4), rel=1e-6)


def test_factors_names_and_stated_scales_agree(cli):
    frame, _, factors = half_samples(0.5)
    names, expected = [f"r{at}" for at in range(1, 17)], errors(quick(frame))
    for table, options in [
        (frame.assign(**dict(zip(names, factors.T, strict=True))), {}),
        (frame.assign(w=frame["w"] / 25), {"replicate_weights": names}),
        (frame, {"replicate_type": "fay"}),
        (frame, {"fay_rho": 0.5}),
        (frame, {"replicate_scale": [0.25] * 16}),
    ]:
        pd.testing.assert_series_equal(errors(quick(table, **options)), expected)
    frame.to_csv("t.csv", index=False)
    flags = "--outcome y --group g --prediction s --weights w --estimator complete_case --out t.md"
    cli("report", "t.csv", *flags.split(), "--replicate-weights", ",".join(names), "--replicate-mse", "false")
    assert "16 replicate weights (from Fay’s" in " ".join(Path("t.md").read_text().split())
    assert errors(fm.load_run(1)).to_numpy() == pytest.approx(expected.to_numpy())


def test_hidden_clusters_are_held_out_together_and_no_replicate_is_a_covariate():
    frame, psu, factors = half_samples(0.5)
    adjusted = factors * np.random.default_rng(0).uniform(0.85, 1.15, factors.shape)
    assert np.array_equal(hidden_units(adjusted), pd.factorize(psu)[0])
    frame["y"] = frame["y"].mask(frame.index % 4 == 0)
    audit = fm.audit(frame.drop(columns="s"), "y", "g", learner="logistic", weights="w", replicate_weights="r*")
    assert (pd.Series(audit._analysis.predictions.scorer.folds).groupby(psu).nunique() == 1).all()
    assert audit._analysis.roles.features == ["x"]
    assert set(audit._analysis.targets[0].fit.adjustment.columns) == {"x", "w"}


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda f: f, {"replicate_type": "BRR"}, "do not fit the type BRR"),
        (lambda f: f, {"replicate_type": "JKn"}, "do not show the strata"),
        (lambda f: f.assign(**{f"r{at}": f["w"] for at in range(1, 9)}), {}, "do not show how they were made"),
        (lambda f: f, {"weights": None}, "neither versions of the weight"),
        (lambda f: f, {"replicate_weights": "rep*"}, "needs several columns"),
        (lambda f: f, {"covariates": ["x", "r3"]}, "is a replicate weight"),
        (lambda f: f, {"replicate_scale": [1, 2]}, "2 numbers for 16"),
        (lambda f: f, {"fay_rho": 1}, "`fay_rho` takes a number"),
        (lambda f: f, {"fpc": "x"}, "no effect on replicate weights"),
        (lambda f: f, {"rehearse": True}, "rehearsal draws"),
        (lambda f: f.assign(r0=1), {}, "'r0' is far from"),
        (lambda f: f.assign(r2=f["r2"].mask(f.index < 2)), {}, "missing in 2 rows"),
        (lambda f: f, {"replicate_weights": None, "replicate_type": "BRR"}, "needs"),
        (lambda f: f.assign(n=100), {"replicate_weights": None, "fpc": "n"}, "under the number of units"),
        (lambda f: f.assign(n=900 + f.index), {"replicate_weights": None, "fpc": "n"}, "varies within a stratum"),
        (lambda f: f, {"replicate_weights": None, "lonely_psu": "ignore"}, "lonely units"),
    ],
)
def test_what_cannot_be_right_is_refused(change, options, message):
    with pytest.raises(fm.FairmissError, match=message):
        quick(change(half_samples(0.5)[0]), **options)


def test_a_jackknife_that_raises_no_weight_is_one_all_the_same():
    frame, psu, _ = half_samples()
    frame = frame.filter(regex="^[^r]").assign(**{f"r{at}": frame["w"] * (psu != at) for at in range(30)})
    pd.testing.assert_series_equal(errors(quick(frame)), errors(quick(frame, replicate_scale=29 / 30)))
    with pytest.raises(fm.FairmissError, match="no replicate drops"):
        quick(frame, replicate_weights="r[12]", replicate_type="JK1")


def test_small_strata_beside_large_ones_keep_their_clusters():
    rng = np.random.default_rng(0)
    strata = [rng.multinomial(n - 1, np.ones(n) / n, 500).T * n / (n - 1) for n in (2, 2, 2, 40)]
    factors = np.repeat(np.vstack(strata), 3, axis=0)
    assert hidden_units(factors).max() + 1 == 46
    assert find_scheme(factors, np.ones(len(factors)), None, None).type == "bootstrap"


@pytest.mark.parametrize("spread", [0.2, 0.5])
def test_a_scale_is_never_guessed_from_the_spread_alone(spread):
    """Averaged bootstrap weights, and those with a correction built in, have the same spread but not the same scale."""
    factors = np.random.default_rng(0).gamma(spread**-2, spread**2, (300, 80))
    with pytest.raises(fm.FairmissError, match="do not show how"):
        find_scheme(factors, np.ones(300), None, None)


@pytest.mark.parametrize("estimator", ["ipw", "aipw"])
def test_a_census_with_holes_has_the_variance_of_its_holes(estimator):
    rng = np.random.default_rng(3)
    people = population(1500, rng)
    table = draw(people, "census", rng)
    options = ROLES | {"estimators": estimator, "propensity": "chance", "fpc": "rate", "covariates": ["x"]}
    ours = errors(fm.audit(table, **options), estimator=estimator)["accuracy"]
    # With known chances, weighting has the variance of Poisson sampling.
    variance = 0
    for _, own in people.groupby("g"):
        right = own["y"] == (own["s"] >= 0.5)
        variance += ((1 / own["chance"] - 1) * (right - right.mean()) ** 2).sum() / len(own) ** 2
    assert ours == pytest.approx(np.sqrt(variance), rel=0.1)
    assert errors(fm.audit(people.assign(rate=1), **options), estimator=estimator)["accuracy"] == 0


def test_a_correction_does_not_shrink_a_follow_up():
    rng = np.random.default_rng(3)
    people = population(1500, rng)
    table, options = draw(people, "census", rng), ROLES | {"estimators": "aipw", "covariates": ["x"]}
    plan = fm.audit(table, fpc="rate", **options).follow_up(150)
    chosen = plan["row"][plan["chosen"]].to_numpy()
    table.loc[chosen, "y"] = people["y"][chosen]
    census, sample = (
        errors(fm.audit(table, follow_up=plan, fpc=fpc, **options), estimator="follow_up")["accuracy"]
        for fpc in ("rate", None)
    )
    complete = errors(fm.audit(people, **options), estimator="aipw")["accuracy"]
    assert census**2 == pytest.approx(sample**2 - complete**2, rel=0.25)


@pytest.mark.parametrize("fault", ["a column short", "a built-in correction", "copies of the weight", "no zeros"])
def test_factors_that_only_resemble_a_type_are_refused(fault):
    halves = np.vstack([hadamard(32)[1:], -hadamard(32)[1:]])
    factors = {
        "a column short": ((1 - np.eye(80)) * 80 / 79)[:, 1:],
        "a built-in correction": 1 + 0.45 * halves,
        "copies of the weight": np.hstack([1 + 0.5 * halves, np.ones((62, 2))]),
        "no zeros": np.random.default_rng(0).lognormal(-0.35, 0.83, (300, 32)),
    }[fault]
    with pytest.raises(fm.FairmissError, match="do not show how they were made"):
        find_scheme(factors, np.ones(len(factors)), None, None)
    assert find_scheme(1 + 0.5 * halves, np.ones(62), None, None).rho == 0.5
