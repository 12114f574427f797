schools <- function(name) {
  api <- new.env()
  utils::data("api", package = "survey", envir = api)
  data <- transform(api[[name]], y = sch.wide == "Yes", guess = api00 > api99 + 15, poor = meals > 45)
  data$y[seq(1, nrow(data), 7)] <- NA
  data$right <- as.numeric(data$y == data$guess)
  data
}

audit_of <- function(design, ...) {
  suppressWarnings(quick_audit(design, prediction = "guess", group = "poor", covariates = "ell", ...))
}

test_that("standard errors are survey's", {
  needs_python("survey")
  design <- survey::svydesign
  nested <- transform(schools("apistrat"), psu = snum %% 6)
  designs <- list(
    stratified = design(~1, strata = ~stype, weights = ~pw, data = schools("apistrat")),
    two_stage = design(~ dnum + snum, probs = ~ I(1 / pw), data = schools("apiclus2")),
    nested = design(~psu, strata = ~stype, weights = ~pw, nest = TRUE, data = nested)
  )
  designs$domain <- subset(designs$nested, stype != "H" & ell > 2)
  designs$zero_weights <- designs$stratified[nested$ell > 10, , drop = FALSE]
  designs$weights_only <- design(~1, weights = ~pw, data = nested)
  designs$named <- design(~dname, weights = ~pw, data = schools("apiclus1"))
  designs <- c(designs, lapply(designs[-(4:5)], subset, ell > 12 & api00 > 560))
  for (each in designs[c("two_stage", "weights_only")]) {
    sliced <- audit_of(subset(each, ell > 12), where = "api00 > 560")
    expect_equal(audit_of(each, where = "ell > 12 AND api00 > 560")$rates, sliced$rates)
    expect_equal(audit_of(subset(each, ell > 12 & api00 > 560))$rates, sliced$rates)
  }
  for (each in designs) {
    audit <- audit_of(each)
    theirs <- survey::svyby(~right, ~poor, each, survey::svymean, na.rm = TRUE)
    expect_equal(unname(rates_of(audit, "accuracy")), theirs$right)
    expect_equal(unname(rates_of(audit, "accuracy", column = "std_error")), unname(survey::SE(theirs)))
    gap <- survey::svyglm(right ~ poor, each) |> vcov() |> suppressWarnings()
    expect_equal(audit$gaps$std_error[audit$gaps$metric == "accuracy"], sqrt(gap[2, 2]), tolerance = 1e-6)
  }
})

expect_surveys_errors <- function(design, label, audit = audit_of(design), tolerance = 1e-6) {
  complete <- subset(design, !is.na(right))
  theirs <- suppressWarnings(survey::svyby(~right, ~poor, complete, survey::svymean, na.rm = TRUE, covmat = TRUE))
  expect_equal(unname(rates_of(audit, "accuracy")), theirs$right, label = label)
  errors <- c(rates_of(audit, "accuracy", column = "std_error"), audit$gaps$std_error[audit$gaps$metric == "accuracy"])
  gap <- survey::SE(survey::svycontrast(theirs, c(1, -1)))
  expect_equal(unname(errors), unname(c(survey::SE(theirs), gap)), tolerance = tolerance, label = label)
}

test_that("finite-population corrections and calibrations are survey's", {
  needs_python("survey")
  design <- survey::svydesign
  clustered <- design(~dnum, weights = ~pw, fpc = ~fpc, data = schools("apiclus1"))
  types <- data.frame(stype = c("E", "H", "M"), Freq = c(4421, 755, 1018))
  awards <- data.frame(awards = c("No", "Yes"), Freq = c(2027, 4167))
  layered <- transform(schools("apistrat"), psu = snum %% 5, f1 = 0.4, half = snum %% 2, f2 = 0.7)
  designs <- list(
    stratified = design(~1, strata = ~stype, fpc = ~ I(fpc / 10), data = schools("apistrat")),
    two_stage = design(~ dnum + snum, fpc = ~ I(fpc1 / 10) + fpc2, data = schools("apiclus2")),
    strata_within = design(~ psu + snum, strata = ~ stype + half, fpc = ~ f1 + f2, nest = TRUE, data = layered),
    calibrated = survey::calibrate(clustered, ~ stype + api99, c(6194, 755, 1018, 3914069)),
    raked = survey::rake(clustered, list(~stype, ~awards), list(types, awards))
  )
  post_stratified <- survey::postStratify(clustered, ~stype, types)
  designs$twice <- survey::calibrate(post_stratified, ~api99, c(6194, 3914069), calfun = "raking")
  old <- options(survey.lonely.psu = "remove")
  on.exit(options(old))
  for (name in names(designs)) expect_surveys_errors(designs[[name]], name)
  for (name in c("two_stage", "calibrated")) {
    part <- subset(designs[[name]], ell > 5)
    expect_surveys_errors(part, name)
    expect_surveys_errors(part, name, audit_of(designs[[name]], where = "ell > 5"))
  }
})

test_that("lonely units follow survey's option", {
  needs_python("survey")
  data <- transform(schools("apistrat"), layer = snum %% 6, psu = ifelse(snum %% 6 < 2, 0, snum %% 5))
  design <- survey::svydesign(~psu, strata = ~layer, weights = ~pw, nest = TRUE, data = data)
  expect_error(audit_of(design), "single cluster.*lonely_psu", class = "fairmiss_error")
  old <- options(survey.lonely.psu = "fail")
  on.exit(options(old))
  for (rule in c("certainty", "adjust")) {
    options(survey.lonely.psu = rule)
    expect_surveys_errors(design, rule)
  }
})

test_that("replicate designs are survey's", {
  needs_python("survey")
  set.seed(1)
  replicated <- survey::as.svrepdesign
  clustered <- survey::svydesign(~dnum, weights = ~pw, fpc = ~fpc, data = schools("apiclus1"))
  data <- transform(schools("apistrat"), layer = snum %% 11, psu = snum %% 2)
  paired <- survey::svydesign(~psu, strata = ~layer, weights = ~pw, nest = TRUE, data = data)
  designs <- list(
    JK1 = replicated(clustered), JKn = replicated(paired, mse = TRUE),
    Fay = replicated(paired, "Fay", fay.rho = 0.3), bootstrap = replicated(clustered, "subbootstrap")
  )
  designs$calibrated <- survey::calibrate(designs$JK1, ~stype, c(6194, 755, 1018))
  designs$domain <- subset(designs$JKn, ell > 5)
  shipped <- cbind(data, rw = stats::weights(designs$Fay, "analysis"))
  as_shipped <- function(...) survey::svrepdesign(data = shipped, weights = ~pw, repweights = "rw.[0-9]+", ...)
  designs$ACS <- as_shipped(type = "ACS", mse = TRUE)
  designs$other <- as_shipped(type = "other", scale = 0.2, rscales = seq_len(12) / 12, degf = 5)
  for (name in names(designs)) expect_surveys_errors(designs[[name]], name)
  expect_surveys_errors(designs$domain, "where", audit_of(designs$JKn, where = "ell > 5"))
  expect_equal(attr(audit_of(designs$other), "facts")$design$degrees_of_freedom, 5)
})

test_that("a subset has its own rows and the design's columns are no features", {
  needs_python("survey")
  data <- schools("apiclus2")[c("y", "poor", "ell", "dnum", "snum", "fpc1", "fpc2")]
  design <- subset(survey::svydesign(~ dnum + snum, fpc = ~ fpc1 + fpc2, data = data), ell > 3)
  expect_no_warning(audit <- quick_audit(design, group = "poor", learner = "logistic"))
  expect_equal(attr(audit, "facts")$n_rows, sum(data$ell > 3))
  expect_equal(unlist(attr(audit, "facts")$features), "ell")
})

test_that("a design with another variance is refused", {
  needs_python("survey")
  data <- schools("apiclus1")
  plain <- survey::svydesign(~dnum, weights = ~pw, data = data)
  refused <- function(design, why, ...) {
    expect_error(quick_audit(design, prediction = "guess", group = "poor", ...), why, class = "fairmiss_error")
  }
  refused(survey::twophase(list(~1, ~1), subset = ~poor, data = data), "two-phase")
  refused(survey::svydesign(~1, fpc = ~ I(1 / pw), pps = "brewer", data = data), "PPS")
  refused(survey::as.svrepdesign(plain), "rehearsal", rehearse = TRUE)
  refused(plain, "`query` could undo", query = "FROM data")
  refused(plain, "Leave out `weights`", weights = "pw")
})
