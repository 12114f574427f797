# Models of ranger, glmnet and tidymodels.

loans <- function() {
  data <- transform(people(200)[c("sex", "age", "work", "y")], id = paste0("p", 1:200))
  data$work[is.na(data$work)] <- "shop"
  data[!is.na(data$y), ]
}

# The features that Python is told of, and what the model gives it for them. Most tests here stop short of the audit.
handed_over <- function(model, data, outcome = "y", env = parent.frame()) {
  job <- model_job(list(data = data, outcome = outcome, model = prepared(model, data, env)), env)
  rows <- python_job("read", list(data = data, columns = job$arguments$features))
  reply <- job$r_model$score(list(features = rows, probabilities = !is.numeric(data[[outcome]])))
  if (!is.null(reply$error)) stop(reply$error)
  output <- lapply(reply$value$columns, function(column) as.vector(column$values))
  c(list(features = job$arguments$features), setNames(output, unlist(reply$value$names)))
}

expect_hands_over <- function(model, data, features, risk, class = "TRUE") {
  given <- handed_over(model, data)
  expect_setequal(given$features, features)
  expect_equal(given[[class]], as.vector(risk))
}

test_that("a probability forest of numbered classes is read by its classes", {
  needs_python("ranger")
  forest <- ranger::ranger(am ~ wt, mtcars, probability = TRUE, num.trees = 50, seed = 1)
  audit <- fm_audit(mtcars, "am", "vs", model = forest, estimators = "complete_case")
  manual <- predict(forest, mtcars)$predictions[, forest$forest$class.values == 1] > 0.5
  expect_equal(rates_of(audit, "accuracy"), means_by(manual == mtcars$am, mtcars$vs))
})

test_that("a forest of a transformed outcome is refused, however it was called", {
  needs_python("ranger")
  audit <- function(model) fm_audit(mtcars, "mpg", "am", model = model, estimators = "complete_case")
  logged <- log(mpg) ~ wt
  expect_error(audit(ranger::ranger(log(mpg) ~ wt, mtcars)), "predicts log\\(mpg\\)")
  expect_error(audit(ranger::ranger(x = mtcars["wt"], y = sqrt(mtcars[["mpg"]]))), "predicts sqrt")
  expect_error(fm_audit(mtcars, "mpg", "am", model = ranger::ranger(logged, mtcars)), "predicts log\\(mpg\\)")
  expect_error(audit((function(unseen) ranger::ranger(unseen, mtcars))(logged)), "did not keep")
  expect_error(audit(glm(mpg > 20 ~ qsec, binomial, mtcars)), "predicts mpg > 20")
  forest <- ranger::ranger(x = mtcars["wt"], y = mtcars$mpg, num.trees = 5)
  errors <- abs(mtcars$mpg - predict(forest, mtcars)$predictions)
  expect_equal(rates_of(audit(forest), "mae"), means_by(errors, mtcars$am))
})

test_that("a probability forest of a factor or a logical gives its classes' probabilities", {
  needs_python("ranger")
  data <- loans()
  grow <- function(...) ranger::ranger(..., probability = TRUE, num.trees = 10, seed = 1)
  logical <- grow(y ~ age + work, data)
  risk <- predict(logical, data)$predictions[, logical$forest$class.values == 1]
  expect_gt(cor(risk, data$y), 0.5)
  expect_hands_over(logical, data, c("age", "work"), risk)
  data$y <- factor(data$y, c(TRUE, FALSE), c("bad", "good"))
  forest <- grow(x = data[c("age", "work")], y = data$y)
  expect_hands_over(forest, data, c("age", "work"), predict(forest, data)$predictions[, "bad"], "bad")
})

test_that("a glmnet's matrix is made again from its column names", {
  needs_python("glmnet")
  data <- loans()
  x <- model.matrix(~ age * sex + work, data)[, -1]
  risk <- function(fit, x) as.vector(predict(fit, x, type = "response"))
  ridge <- glmnet::cv.glmnet(x, data$y, family = "binomial", alpha = 0, nfolds = 3, nlambda = 10)
  audit <- quick_audit(data[-5], model = ridge)
  expect_equal(rates_of(audit, "auc"), auc_by(risk(ridge, x), data))
  expect_equal(rates_of(audit, "accuracy"), means_by((risk(ridge, x) >= 0.5) == data$y, data$sex))

  lasso <- glmnet::glmnet(x, data$y, family = "binomial", lambda = 0.2)
  expect_hands_over(lasso, data, "age", risk(lasso, x))
  probit <- glmnet::glmnet(x, data$y + 0, family = binomial("probit"), lambda = 0.001)
  expect_hands_over(probit, data, c("age", "sex", "work"), risk(probit, x))
  named <- transform(data, y = factor(y, c(TRUE, FALSE), c("bad", "good")))
  second <- glmnet::glmnet(x, named$y, family = "binomial", lambda = 0.001)
  expect_hands_over(second, named, c("age", "sex", "work"), risk(second, x), "good")
  measures <- as.matrix(iris[1:4])
  several <- glmnet::glmnet(measures, iris$Species, family = "multinomial", lambda = 0.05)
  expected <- predict(several, measures, type = "response")[, "virginica", 1]
  expect_equal(handed_over(several, iris, "Species")$virginica, unname(expected))
  cars <- as.matrix(mtcars[c("wt", "hp")])
  linear <- glmnet::glmnet(cars, mtcars$mpg, lambda = 0.1)
  expect_equal(handed_over(linear, mtcars, "mpg")$prediction, risk(linear, cars))
})

test_that("a glmnet that is not one model of the data's columns is refused", {
  needs_python("glmnet", "survival")
  refused <- function(model, why) {
    expect_error(fm_audit(mtcars, "mpg", "am", model = model), why, class = "fairmiss_error")
  }
  cars <- as.matrix(mtcars[c("wt", "hp")])
  refused(glmnet::glmnet(cars, mtcars$mpg), "a path of")
  refused(glmnet::glmnet(cars, mtcars$mpg, lambda = 100), "no coefficients")
  refused(glmnet::glmnet(cars, log(mtcars$mpg), lambda = 0), "predicts log")
  refused(glmnet::glmnet(cars, mtcars$mpg, lambda = 0, offset = mtcars$vs), "offset")
  refused(glmnet::glmnet(model.matrix(~ log(wt) + hp, mtcars), mtcars$mpg, lambda = 0), "'log\\(wt\\)' is not one")
  times <- survival::Surv(mtcars$mpg, mtcars$vs)
  refused(suppressWarnings(glmnet::glmnet(cars, times, family = "cox", lambda = 0)), "only a coxph")
})

test_that("parsnip fits and workflows name their own features", {
  needs_python("parsnip", "workflows", "recipes", "ranger")
  data <- transform(loans(), y = factor(y))
  logistic <- parsnip::logistic_reg()
  forest <- parsnip::set_engine(parsnip::rand_forest("classification", trees = 5), "ranger")
  risk <- function(model) predict(model, data, type = "prob")$.pred_TRUE
  flow <- function(steps) parsnip::fit(workflows::workflow(steps, logistic), data)
  by_columns <- parsnip::fit_xy(forest, data[c("age", "work")], data$y)
  expect_hands_over(by_columns, data, c("age", "work"), risk(by_columns))

  everything <- recipes::recipe(y ~ ., data)
  steps <- recipes::step_rm(recipes::update_role(everything, id, new_role = "id"), sex)
  with_id <- flow(steps)
  audit <- quick_audit(data[-5], model = with_id)
  expect_identical(attr(audit, "facts")$features, c("age", "work"))
  expect_equal(rates_of(audit, "auc"), auc_by(risk(with_id), loans()))
  reading <- flow(recipes::step_mutate(steps, long = nchar(as.character(id))))
  expect_hands_over(reading, data, c("age", "work", "id"), risk(reading))
})

test_that("tidymodels are audited unless they transform the outcome", {
  needs_python("parsnip", "workflows", "recipes", "ranger")
  fit <- function(model, ...) parsnip::fit(model, ..., data = mtcars)
  workflow <- workflows::workflow
  linear <- parsnip::linear_reg()
  forest <- parsnip::set_engine(parsnip::rand_forest("regression", trees = 5), "ranger")
  steps <- recipes::step_naomit(recipes::recipe(mpg ~ wt + hp, mtcars), mpg, skip = TRUE)
  plain <- list(
    fit(linear, mpg ~ . - hp), fit(forest, mpg ~ . - hp), parsnip::fit_xy(linear, mtcars["wt"], mtcars$mpg),
    fit(workflow(mpg ~ . - hp, linear)), fit(workflow(recipes::step_log(steps, hp), linear))
  )
  for (model in plain) expect_equal(handed_over(model, mtcars, "mpg")$prediction, unname(predict(model, mtcars)$.pred))
  audit <- function(model) fm_audit(mtcars, "mpg", "am", model = model, estimators = "complete_case")
  expect_equal(rates_of(audit(model), "mae"), means_by(abs(mtcars$mpg - predict(model, mtcars)$.pred), mtcars$am))
  variables <- workflows::add_variables(workflow(), mpg, wt)
  logged <- list(
    fit(linear, log(mpg) ~ wt), fit(forest, log(mpg) ~ wt), fit(workflow(log(mpg) ~ wt, forest)),
    fit(workflows::add_model(variables, linear, formula = log(mpg) ~ wt))
  )
  for (model in logged) expect_error(audit(model), "predicts log\\(mpg\\), not", class = "fairmiss_error")
  scaled <- fit(workflow(recipes::step_normalize(steps, recipes::all_outcomes(), skip = TRUE), linear))
  expect_error(audit(scaled), "predicts mpg after step_normalize", class = "fairmiss_error")
})
