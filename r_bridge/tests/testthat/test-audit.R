test_that("rates are those that R computes, and no NA is read as a value", {
  needs_python()
  data <- people()
  data$guess[1:30] <- NA
  audit <- full_audit(data, prediction = "guess", group = "work", seed = 1, imputations = 5)
  expect_equal(rates_of(audit, "accuracy")[c("NA", "farm")], means_by(data$y == data$guess, data$work)[c("NA", "farm")])
  expect_identical(glance(audit)$n_usable, sum(complete.cases(data)))
  expect_identical(unique(lapply(unname(audit[names(audit)]), class)), list("data.frame"))
})

test_that("the arguments are Python's", {
  needs_python()
  python <- reticulate::import("fairmiss_stats")
  for (name in c("audit", "compare", "simulate", "rank", "query", "read", "load_run")) {
    expect_setequal(names(formals(paste0("fm_", name))), setdiff(names(formals(python[[name]])), c("...", "r_design")))
  }
})

test_that("vectors with incidental names, formulas and factors serve as arguments", {
  needs_python()
  data <- people()
  audit <- fm_audit(
    data, "y", ~ sex + age, "guess", cuts = list(age = quantile(c(40, 40), 0.5)), estimators = "ipw",
    propensity = setNames(1 - plogis((data$age - 60) / 10), rownames(data)), reference = factor("f & under 40")
  )
  expect_identical(glance(audit)[c("reference", "n_groups")], data.frame(reference = "f & under 40", n_groups = 4L))
})

test_that("mistakes are R conditions with Python's message", {
  needs_python()
  expect_error(
    quick_audit(people(), prediction = "gues"), "^There is no column 'gues'. Did you mean 'guess'\\?$",
    class = "fairmiss_error"
  )
  expect_error(quick_audit(people(), prediction = "guess", seed = 1.5), "whole number", class = "fairmiss_error")
  expect_error(fm_install("fairmiss-stats"), "not a wheel", class = "fairmiss_error")
})

test_that("a glm is scored as R scores it, whichever class is positive", {
  needs_python()
  data <- transform(people(), y = factor(y, c(TRUE, FALSE), c("paid", "default")))
  k <- 2
  fit <- glm(y ~ poly(age, k) + work, binomial, data)
  risk <- ifelse(is.na(data$y), NA, predict(fit, data, type = "response"))
  audit <- suppressWarnings(quick_audit(data, model = fit))
  expect_equal(rates_of(audit, "selection_rate"), means_by(risk >= 0.5, data$sex))
  expect_identical(attr(audit, "facts")$features, c("age", "work"))
  flipped <- full_audit(data, model = fit, positive = "paid", threshold = 0.7, imputer = "mean-mode")
  expect_equal(rates_of(flipped, "selection_rate"), means_by(1 - risk >= 0.7, data$sex))
  expect_setequal(flipped$rates$target, c("complete_data", "deployed"))
  derived <- glm(I(y == "default") ~ poly(age, k) + work, binomial, data)
  audit <- quick_audit(data, model = derived, positive = "paid", imputer = "mean-mode")
  expect_equal(rates_of(audit, "selection_rate"), means_by(risk < 0.5, data$sex))
})

test_that("a glm of a 0/1 or logical outcome leaves rows with holes unscored", {
  needs_python()
  for (data in list(people(), transform(people(), y = as.double(y)))) {
    fit <- glm(y ~ age + work, binomial, data)
    right <- (predict(fit, data, type = "response") >= 0.4) == data$y
    expect_warning(audit <- quick_audit(data, model = fit, threshold = 0.4), "no deployed target")
    expect_equal(rates_of(audit, "accuracy"), means_by(right, data$sex))
    expect_identical(unique(audit$rates$target), "complete_data")
  }
})

test_that("trees, linear models and functions are models too", {
  needs_python("rpart")
  data <- people()
  tree <- rpart::rpart(factor(y) ~ age + work, data)
  right <- predict(tree, data, type = "class") == data$y
  expect_equal(rates_of(quick_audit(data, model = tree), "accuracy", target = "deployed"), means_by(right, data$sex))
  fit <- lm(Ozone ~ Solar.R + Wind, airquality)
  audit <- fm_audit(airquality, "Ozone", "Month", model = fit, estimators = "complete_case")
  expect_equal(rates_of(audit, "mae"), means_by(abs(airquality$Ozone - predict(fit, airquality)), airquality$Month))
  expect_error(fm_audit(airquality, "Ozone", "Month", model = update(fit, log(.) ~ .)), "predicts log\\(Ozone\\)")
  rule <- function(rows) is.character(rows$work) & is.integer(rows$age) & rows$age > 45
  audit <- quick_audit(data, model = rule, features = c("age", "work"))
  expect_equal(rates_of(audit, "accuracy", target = "deployed"), means_by((data$age > 45) == data$y, data$sex))
  audit <- quick_audit(data, model = function(rows) rows$age, features = "age", threshold = 46)
  expect_equal(rates_of(audit, "accuracy"), means_by((data$age > 45) == data$y, data$sex))
  expect_error(quick_audit(data, model = rule), "`features`", class = "fairmiss_error")
  expect_error(quick_audit(data, model = function(rows) stop("broken"), features = "age"), "failed in R: broken")
})

test_that("a mids is pooled by Rubin's rules, with the model scored on each completion", {
  needs_python("mice")
  data <- transform(people(), work = factor(work), y = factor(as.integer(y)))
  imp <- mice::mice(data, m = 3, maxit = 1, seed = 1, printFlag = FALSE)
  fit <- glm(y ~ age + work, binomial, data)
  pooled <- function(...) {
    suppressWarnings(rates_only(fm_audit(..., outcome = "y", group = "sex", model = fit, estimators = "mi")))
  }
  audit <- pooled(imp)
  each <- sapply(mice::complete(imp, "all"), function(d) means_by(as.integer(predict(fit, d) > 0) == d$y, d$sex))
  expect_equal(rates_of(audit, "accuracy", "mi"), rowMeans(each))
  expect_identical(pooled(data, completions = imp)$gaps, audit$gaps)
})

test_that("the random state is untouched, and is not created", {
  needs_python("mice")
  data <- people()
  noisy <- function(rows) runif(nrow(rows))
  before <- .Random.seed
  first <- full_audit(data, model = noisy, features = "age")
  expect_identical(.Random.seed, before)
  rm(.Random.seed, envir = globalenv())
  fm_impute(data, "mean-mode")
  expect_identical(full_audit(data, model = noisy, features = "age")$rates, first$rates)
  expect_false(exists(".Random.seed", globalenv()))
})
