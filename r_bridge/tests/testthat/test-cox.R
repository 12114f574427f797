# Times are rounded, so that many events are tied.
development <- function() {
  data <- survival::rotterdam[seq(1, 2982, 4), ]
  data$months <- ceiling(data$dtime / 91)
  data$w <- 1 + data$pid %% 3
  data$site <- c("a", "a long name")[1 + data$pid %% 2]
  data$double_age <- 2 * data$age
  data
}

cox <- function(terms, data, ...) {
  formula <- stats::reformulate(terms, quote(Surv(months, death)), env = with_survival(environment()))
  eval(bquote(survival::coxph(.(formula), data, ..(list(...))), splice = TRUE))
}

survfit_risk <- function(fit, rows, horizon) {
  1 - as.vector(summary(survival::survfit(fit, rows, se.fit = FALSE), times = horizon)$surv)
}

test_that("a Cox model's risk is survfit's", {
  skip_if_not_installed("survival")
  data <- development()
  rows <- data[seq(5, 700, 50), ]
  fits <- list(
    cox(c("age", "size", "meno * hormon", "I(nodes > 3)"), data),
    cox(c("age", "size"), data, ties = "breslow", y = FALSE),
    cox(c("age", "double_age", "log(pgr + 1)"), data, weights = quote(w)),
    cox(c("splines::ns(age, 3)", "poly(nodes, 2)", "strata(size)"), data),
    cox(c("pspline(age)", "nodes", "meno"), data),
    cox(c("ridge(age, nodes, theta = 1)", "meno"), data),
    cox(c("age", "offset(nodes / 10)"), data, weights = quote(w)),
    cox(c("age", "strata(meno)", "strata(site)"), data, x = TRUE),
    cox(c("age * strata(meno)", "nodes"), data),
    cox(c("age", "cluster(year)"), data, subset = quote(nodes < 9))
  )
  for (fit in fits) expect_equal(cox_risk(fit, 20)(rows), survfit_risk(fit, rows, 20), info = deparse1(formula(fit)))
  # A published index, with only the baseline fitted. survfit() takes one row at a time for it.
  index <- cox("offset(nodes / 10)", data)
  expect_equal(cox_risk(index, 20)(rows)[1:2], vapply(1:2, function(at) survfit_risk(index, rows[at, ], 20), 0))
  expect_identical(cox_risk(fits[[1]], 0.5)(rows), rep(0, nrow(rows)))
})

test_that("a row's risk depends on neither the contrasts nor the other rows", {
  skip_if_not_installed("survival")
  data <- development()
  risk <- cox_risk(cox(c("size", "strata(meno, site)"), data), 20)
  summed <- cox(c("size", "strata(meno, site)"), transform(data, size = C(size, contr.sum)), model = TRUE)
  expect_equal(cox_risk(summed, 20)(data), risk(data))
  expect_equal(risk(data[data$site == "a", ]), risk(data)[data$site == "a"])
  data$size[1] <- data$meno[2] <- NA
  expect_identical(which(is.na(risk(data))), 1:2)
  expect_error(risk(transform(data, site = "b")), "stratum that the model was not", class = "fairmiss_error")
})

test_that("a Cox model needs its data only for strata and offsets, and then unchanged", {
  skip_if_not_installed("survival")
  data <- development()
  fits <- list(cox("age", data), cox(c("age", "strata(meno)"), data, model = TRUE), cox(c("age", "strata(meno)"), data))
  expected <- lapply(fits, survfit_risk, data[1:5, ], 20)
  for (fit in fits) assign("data", transform(data, age = rev(age)), environment(formula(fit)))
  for (at in 1:2) expect_equal(cox_risk(fits[[at]], 20)(data[1:5, ]), expected[[at]])
  expect_error(cox_risk(fits[[3]], 20), "gone, or have changed", class = "fairmiss_error")
})

test_that("a Cox model that gives no risk from the baseline alone is refused", {
  skip_if_not_installed("survival")
  data <- development()
  refused <- function(fit, why, horizon = 20, ...) {
    expect_error(fm_audit(data, group = "meno", model = fit, horizon = horizon, ...), why, class = "fairmiss_error")
  }
  refused(cox(c("age", "frailty(year)"), data), "frailty")
  refused(cox(c("age", "frailty(grade, df = 0.5, sparse = FALSE)"), data), "frailty")
  refused(cox("tt(age)", data[1:100, ], tt = function(x, t, ...) x * t), "time-varying")
  refused(survival::coxph(survival::Surv(0 * dtime, dtime, death) ~ age, data), "time-varying")
  refused(survival::coxph(survival::Surv(dtime, factor(death + recur)) ~ age, data, id = pid), "several states")
  fit <- cox("age", data)
  refused(fit, "needs a `horizon`", horizon = NULL)
  refused(fit, "follow-up ends at", horizon = 1826)
  refused(fit, "name its `time`", outcome = "death")
  risk <- cox_risk(cox(c("age", "strata(year > 1990)"), data), 50)
  expect_error(risk(data), "in one of these rows' strata", class = "fairmiss_error")
  expect_false(anyNA(risk(data[data$year <= 1990, ])))
})
