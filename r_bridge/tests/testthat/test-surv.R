patients <- function() survival::gbsg[c("age", "meno", "nodes", "rfstime", "status")]

# What Python would be given.
plain <- function(data, outcome, ..., code = NULL) {
  with_surv(list(data = data, outcome = outcome, horizon = 1826, ...), code)[c("data", "outcome", "time")]
}

test_that("every form of a Surv gives the same two columns, and leaves no source behind", {
  skip_if_not_installed("survival")
  data <- patients()
  expected <- list(data = data, outcome = "status", time = "rfstime")
  surv <- survival::Surv(data$rfstime, data$status)
  for (outcome in list(surv, Surv(rfstime, status) ~ 1, ~ Surv(rfstime, status), ~ survival::Surv(rfstime, status > 0))) {
    expect_equal(plain(data, outcome), expected)
  }
  data$rfs <- surv
  expect_equal(plain(data, "rfs"), expected)
  expect_equal(plain(data, ~rfs), expected)
  expect_named(plain(data[-(4:5)], "rfs")$data, c("age", "meno", "nodes", "rfs", "rfs_time"))
  expect_equal(plain(patients(), NULL, model = survival::coxph(survival::Surv(rfstime, status) ~ age, data)), expected)
  expect_identical(plain(data, ~status)$outcome, ~status)
})

test_that("sources in another unit or coding are left out too, unless they have a role", {
  skip_if_not_installed("survival")
  data <- transform(patients(), status = status + 1, exit = age + rfstime / 365.25)
  made <- plain(data[-6], ~ Surv(rfstime / 365.25, status))
  expect_named(made$data, c("age", "meno", "nodes", "event", "time"))
  expect_equal(made$data[4:5], with(patients(), data.frame(event = status, time = rfstime / 365.25)))
  surv <- survival::Surv(data$rfstime / 365.25, data$status)
  expect_message(expect_equal(plain(data[-6], surv), made), "rfstime, status")
  expect_named(plain(data[-4], ~ Surv(exit - age, status), features = ~age)$data, names(made$data))
  either <- with(survival::rotterdam, data.frame(age, recur, death, rtime, dtime))
  code <- quote(with(either, survival::Surv(pmin(rtime, dtime + 1), pmax(recur, death))))
  expect_setequal(names(plain(either, eval(code), code = code)$data), c("age", "event", "rtime"))
})

test_that("competing events keep their names, and need `positive`", {
  skip_if_not_installed("survival")
  data <- survival::pbc[c("age", "time", "status")]
  outcome <- ~ Surv(time, factor(status, 0:2, c("alive", "transplant", "death")))
  made <- plain(data, outcome, positive = "death")
  expect_named(made$data, c("age", "time", "event"))
  expect_identical(as.character(made$data$event), c("0", "transplant", "death")[data$status + 1])
  expect_error(plain(data, outcome), "events are transplant, death", class = "fairmiss_error")
  expect_error(plain(data, outcome, positive = "alive"), "events are", class = "fairmiss_error")
})

test_that("a Surv that cannot be audited is refused", {
  skip_if_not_installed("survival")
  refused <- function(outcome, why, data = patients(), horizon = 1826, ...) {
    expect_error(fm_audit(data, outcome, "meno", "nodes", horizon = horizon, ...), why, class = "fairmiss_error")
  }
  outcome <- ~ Surv(rfstime, status)
  refused(~ Surv(rfstime / 2, rfstime, status), "type 'counting'")
  refused(~ Surv(rfstime, status, type = "left"), "type 'left'")
  refused(~ Surv(rfstime, rfstime + 1, type = "interval2"), "type 'interval'")
  refused(Surv(rfstime, status) ~ age, "Put 1 on its right")
  refused(~ Surv(days, status), "failed on these data.*days")
  refused(survival::Surv(1:3), "has 3 rows")
  refused(outcome, "needs a `horizon`", horizon = NULL)
  refused(outcome, "Leave out `time`", time = "rfstime")
  refused(outcome, "no account of censoring", completions = list(patients()))
  refused(outcome, "needs a data frame", data = "adult")
  refused(outcome, "Leave out `positive`", positive = 0)
  refused(~ Surv(rfstime / 7, status), "`where` uses rfstime", where = "rfstime > 30")
})

test_that("a Cox model is audited as its column of risks is, also in a survey design", {
  needs_python("survival", "survey")
  data <- transform(patients(), w = 1 + age %% 2)
  fit <- survival::coxph(survival::Surv(rfstime, status) ~ age + nodes, data)
  scored <- transform(data, risk = 1 - as.vector(summary(survival::survfit(fit, data), times = 1826)$surv))
  audit <- function(data, ...) {
    rates_only(
      fm_audit(data, ..., group = "meno", horizon = 1826, covariates = "age", estimators = "ipw", threshold = 0.5)
    )$rates
  }
  expected <- audit(scored, "status", time = "rfstime", prediction = "risk", weights = "w")
  expect_true("auc" %in% expected$metric)
  design <- survey::svydesign(~1, weights = ~w, data = data)
  expect_equal(audit(design, model = fit), expected)
  surv <- survival::Surv(data$rfstime, factor(data$status, 0:1, c("well", "relapse")))
  expect_equal(suppressMessages(audit(design, surv, model = fit, positive = "relapse")), expected)
})

test_that("a Cox model scores rows with trial values in their holes", {
  needs_python("survival")
  data <- patients()
  fit <- survival::coxph(survival::Surv(rfstime, status) ~ age + nodes, data)
  data$nodes[seq(1, 686, 10)] <- NA
  audit <- fm_audit(data, group = "meno", model = fit, horizon = 1826, imputer = "mean-mode")
  expect_setequal(audit$rates$target, c("complete_data", "deployed"))
  expect_false(anyNA(audit$gaps$estimate[audit$gaps$metric == "auc"]))
})

test_that("a classifier predicts the event by the horizon, however its response and the status are coded", {
  needs_python("survival")
  data <- transform(patients(), status = ifelse(status == 0 & age %% 5 == 0, 2, status))
  audit <- function(data, ..., positive = 1) {
    audit <- rates_only(fm_audit(
      data, "status", "meno", ..., time = "rfstime", horizon = 1095, positive = positive, covariates = character(),
      estimators = "ipw"
    ))
    audit$rates$estimate
  }
  early <- glm(I(status == 1 & rfstime <= 1095) ~ age + nodes, binomial, data)
  expected <- audit(transform(data, risk = fitted(early)), prediction = "risk")
  expect_equal(audit(data, model = early), expected)
  expect_equal(audit(data, model = glm(I(status != 1 | rfstime > 1095) ~ age + nodes, binomial, data)), expected)
  elsewhere <- glm(y ~ age + nodes, binomial, transform(data, y = early$y))
  named <- transform(data, status = c("censored", "relapse", "death")[status + 1])
  expect_equal(audit(named, model = elsewhere, positive = "relapse"), expected)
  weibull <- survival::survreg(survival::Surv(rfstime, status == 1) ~ age, data)
  expect_error(audit(data, model = weibull), "only a coxph", class = "fairmiss_error")
})
