# `event` is likelier with age, and `risk` is its probability by a glm.
events <- function() {
  data <- people(300)[c("sex", "age")]
  data$event <- runif(300) < plogis((data$age - 50) / 6)
  data$risk <- fitted(glm(event ~ age, binomial, data))
  data
}

with_outcome <- function(data, y) {
  data$y <- y
  data[c("sex", "age", "y")]
}

expect_selects <- function(audit, flagged, data) {
  expect_equal(rates_of(audit, "selection_rate"), means_by(flagged, data$sex))
}

test_that("a labelled outcome is matched to the model by its codes", {
  needs_python("haven", "rpart")
  truth <- events()
  data <- with_outcome(truth, haven::labelled(1 + truth$event, c(yes = 1, no = 2)))
  audit <- quick_audit(data, model = glm(I(y == 2) ~ age, binomial, data))
  expect_equal(rates_of(audit, "accuracy"), means_by((truth$risk >= 0.5) == truth$event, data$sex))
  data$y <- haven::labelled(0 + truth$event, c(yes = 0, no = 1))
  expect_selects(quick_audit(data, model = glm(y ~ age, binomial, data), positive = "yes"), truth$risk < 0.5, data)
  tree <- rpart::rpart(factor(y) ~ age, data)
  expect_selects(quick_audit(data, model = tree), predict(tree, data, type = "class") == "0", data)
})

test_that("one probability is that of the second level", {
  needs_python("nnet")
  truth <- events()
  data <- with_outcome(truth, factor(ifelse(truth$event, "no", "yes"), c("yes", "no")))
  net <- nnet::nnet(y ~ age, data, size = 0, skip = TRUE, rang = 0.01, trace = FALSE)
  expect_selects(quick_audit(data, model = net), predict(net, data, type = "class") == "yes", data)
  logit <- nnet::multinom(y ~ age, data, trace = FALSE)
  expect_selects(quick_audit(data, model = logit, threshold = 0.7), 1 - predict(logit, data, "probs") >= 0.7, data)
})

test_that("an event among several classes must be the positive one, or all the others", {
  needs_python()
  truth <- events()
  data <- with_outcome(truth, ifelse(truth$event, "lost", c("paid", "late")))
  expect_selects(quick_audit(data, model = glm(y == "lost" ~ age, binomial, data)), truth$risk >= 0.5, data)
  fit <- glm(y != "lost" ~ age, binomial, data)
  expect_selects(quick_audit(data, model = fit, positive = "lost"), truth$risk >= 0.5, data)
  expect_error(quick_audit(data, model = fit, positive = "paid"), "does not tell", class = "fairmiss_error")
})

test_that("a score of unknown direction is refused until lower_is_positive gives it", {
  needs_python()
  truth <- events()
  data <- with_outcome(truth, ifelse(truth$event, "lost", "paid"))
  fit <- glm(y ~ age, binomial, with_outcome(truth, truth$event))
  expect_error(quick_audit(data, model = fit, positive = "paid"), "^The model gives one", class = "fairmiss_error")
  expect_selects(quick_audit(data, model = fit, positive = "lost", lower_is_positive = FALSE), truth$risk >= 0.5, data)
  lower <- function(model, ...) quick_audit(data, model = model, positive = "paid", lower_is_positive = TRUE, ...)
  expect_selects(lower(fit), truth$risk < 0.5, data)
  expect_selects(lower(glm(y == "lost" ~ age, binomial, data), threshold = 0.3), truth$risk < 0.3, data)
  expect_selects(lower(function(rows) rows$age, features = "age", threshold = 50), data$age < 50, data)
})

test_that("a column that the formula takes away is no feature, and its holes cost no row", {
  needs_python()
  data <- transform(people(300), id = paste0("p", 1:300))
  fit <- glm(y ~ . - work - guess - id, binomial, data)
  data$guess[1:50] <- NA
  audit <- quick_audit(data, model = fit)
  expect_identical(attr(audit, "facts")$features, c("sex", "age"))
  right <- (model.matrix(~ sex + age, data) %*% coef(fit) >= 0) == data$y
  expect_equal(rates_of(audit, "accuracy"), means_by(right, data$sex))
})

test_that("a column that the model heeds despite its formula stays a feature", {
  needs_python()
  data <- people(300)
  model <- structure(list(formula = y ~ age + guess - guess), class = "heedless")
  .S3method("predict", "heedless", function(object, newdata, ...) newdata$guess == 1)
  expect_equal(rates_of(quick_audit(data, model = model), "accuracy"), means_by(data$guess == data$y, data$sex))
})

test_that("a formula argument only lists columns", {
  needs_python()
  data <- transform(people(), prob = age / 100)
  wrong <- list(
    weights = ~ I(1 / prob), group = ~ age > 40, covariates = ~ . - age, covariates = ~ age - work,
    features = y ~ age, where = ~ !guess, cluster = ~ sex:age
  )
  for (at in seq_along(wrong)) {
    call <- c(list(data, prediction = "guess"), wrong[at])
    expect_error(do.call(quick_audit, call), "can only list columns", class = "fairmiss_error")
  }
})

test_that("tidy never gives intervals at another level than was asked for", {
  needs_python()
  audit <- quick_audit(people(), prediction = "guess", conf_level = 0.9)
  expect_identical(tidy(audit, conf.int = TRUE, conf.level = 0.9)$conf.low, audit$gaps$conf_low)
  expect_error(tidy(audit, conf.level = 0.8), "at 90%.*conf_level = 0.8", class = "fairmiss_error")
  expect_error(tidy(audit, conf_level = 0.8), "does not use \\(conf_level = 0.8\\)", class = "fairmiss_error")
  expect_error(summary(audit, conf.level = 0.8), "does not use", class = "fairmiss_error")
  expect_false("conf.low" %in% names(tidy(audit, conf.int = FALSE)))
})

test_that("keep_levels and min_cell reach Python", {
  needs_python()
  data <- transform(people(), sex = replace(as.character(sex), 1:100, "Unknown"))
  audit <- quick_audit(data, prediction = "guess", keep_levels = "Unknown", min_cell = 11)
  expect_setequal(audit$rates$level, c("f", "m", "Unknown"))
  expect_equal(attr(audit, "facts")$min_cell, 11)
})
