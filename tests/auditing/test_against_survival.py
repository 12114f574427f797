"""Scores and censored outcomes against R's pROC, riskRegression and survival, each run within each group."""

import io

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import fairmiss_stats as fm

HORIZON, N_ROWS = 1.0, 2000
IN_R = """
suppressMessages({library(survival); library(riskRegression)})
data <- read.csv(commandArgs(TRUE)[1])
horizon <- as.numeric(commandArgs(TRUE)[2])
found <- NULL
for (level in unique(data$group)) {
  d <- data[data$group == level, ]
  keep <- function(case, metric, estimate, std_error) {
    found <<- rbind(found, data.frame(case, metric, level, estimate, std_error))
  }
  roc <- pROC::roc(d$by_horizon, d$risk, direction = "<", quiet = TRUE)
  keep("complete", "auc", as.numeric(roc$auc), sqrt(pROC::var(roc, method = "delong")))
  for (outcome in c("any_event", "cause")) {
    d$status <- d[[outcome]]
    for (censoring in c("km", "cox")) {
      formula <- if (censoring == "km") Hist(time, status) ~ 1 else Hist(time, status) ~ x
      Hist <- prodlim::Hist
      score <- Score(
        list(d$risk), formula, d, times = horizon, cause = 1, cens.model = censoring, null.model = FALSE, verbose = 0
      )
      keep(paste(outcome, censoring), "auc", score$AUC$score$AUC, score$AUC$score$se)
      keep(paste(outcome, censoring), "brier", score$Brier$score$Brier, score$Brier$score$se)
    }
    # A factor makes it Aalen-Johansen, which with one kind of event is one minus Kaplan-Meier.
    incidence <- function(rows) {
      if (outcome == "cause") {
        curve <- summary(survfit(Surv(time, factor(status, 0:2)) ~ 1, rows), times = horizon)
        return(c(curve$pstate[2], curve$std.err[2]))
      }
      curve <- summary(survfit(Surv(time, status) ~ 1, rows), times = horizon)
      c(1 - curve$surv, curve$std.err)
    }
    keep(paste(outcome, "curve"), "risk", incidence(d)[1], incidence(d)[2])
  }
}
write.csv(found, row.names = FALSE)
"""


@pytest.fixture(scope="module")
def cohort():
    """Censoring depends on the group and on x, as the event does. Risks are rounded, so that many are tied."""
    rng = np.random.default_rng(15)
    x, z, second = rng.normal(size=N_ROWS), rng.normal(size=N_ROWS), rng.random(N_ROWS) < 0.4
    event, competing, censoring = rng.exponential(
        np.exp([0.8 - 0.7 * x - 0.6 * z, 1.4 + 0 * x, 0.9 - 0.5 * x - 0.4 * second])
    )
    first = np.minimum(event, competing)
    cause = np.where(censoring < first, 0, np.where(event < competing, 1, 2))
    return pd.DataFrame(
        {
            "group": np.where(second, "b", "a"),
            "x": x,
            "risk": expit(-0.6 + 0.8 * x + 0.6 * z).round(2).clip(0.01, 0.99),
            "by_horizon": 1 * (first <= HORIZON),
            "time": np.minimum(first, censoring),
            "cause": cause,
            "any_event": 1 * (cause > 0),
        }
    )


@pytest.fixture(scope="module")
def in_r(rscript, cohort, tmp_path_factory):
    path = tmp_path_factory.mktemp("survival") / "cohort.csv"
    cohort.to_csv(path, index=False)
    return pd.read_csv(io.StringIO(rscript(IN_R, path, HORIZON))).set_index(["case", "metric", "level"]).sort_index()


def rates(cohort, outcome, estimator="ipw", **options):
    audit = fm.audit(cohort, outcome, "group", "risk", estimators=estimator, **options)
    return audit.rates.set_index(["metric", "level"]).sort_index()


def censored_rates(cohort, outcome, covariates, **options):
    return rates(cohort, outcome, time="time", horizon=HORIZON, positive=1, covariates=covariates, **options)


def test_auc_and_its_standard_error_are_delongs(cohort, in_r):
    ours = rates(cohort[["group", "risk", "by_horizon"]], "by_horizon", "complete_case").loc["auc"]
    theirs = in_r.loc["complete", "auc"]
    np.testing.assert_allclose(ours.estimate, theirs.estimate, rtol=1e-10)
    # DeLong divides by one less than the count in each class, and we by one less than the count of rows.
    np.testing.assert_allclose(ours.std_error, theirs.std_error, rtol=0.005)


@pytest.mark.parametrize("outcome", ["any_event", "cause"])
@pytest.mark.parametrize("censoring", ["km", "cox"])
def test_ipw_agrees_with_score(cohort, in_r, outcome, censoring):
    ours = censored_rates(cohort, outcome, [] if censoring == "km" else ["x"]).loc[["auc", "brier"]]
    theirs = in_r.loc[f"{outcome} {censoring}"]
    # Score fits its Cox model beyond the horizon too, and divides the Brier score by the rows and not by their weights.
    in_errors, relative = (1e-9, 0.005) if censoring == "km" else (0.1, 0.03)
    np.testing.assert_array_less(abs(ours.estimate - theirs.estimate), in_errors * theirs.std_error)
    np.testing.assert_allclose(ours.std_error, theirs.std_error, rtol=relative)


@pytest.mark.parametrize("outcome", ["any_event", "cause"], ids=["Kaplan-Meier", "Aalen-Johansen"])
def test_with_no_covariates_the_observed_risk_is_the_product_limit(cohort, in_r, outcome):
    # Everyone is predicted to have the event, so the share of them who do is the group's risk.
    with pytest.warns(fm.FairmissWarning, match="flags everybody"):
        ours = censored_rates(cohort, outcome, [], threshold=0.005).loc["ppv"]
    theirs = in_r.loc[f"{outcome} curve", "risk"]
    np.testing.assert_allclose(ours.estimate, theirs.estimate, rtol=1e-9)
    np.testing.assert_allclose(ours.std_error, theirs.std_error, rtol=0.005)
