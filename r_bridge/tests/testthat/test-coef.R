test_that("vcov is survey's covariance of the gaps, across groups and metrics", {
  needs_python("survey")
  data <- transform(na.omit(people()), w = 1 + age %% 3, psu = seq_along(age) %% 40)
  data$work <- factor(data$work, c("farm", "NA", "caf\u00e9"))
  design <- survey::svydesign(~psu, strata = ~sex, weights = ~w, nest = TRUE, data = data)
  audit <- unserialize(serialize(full_audit(design, prediction = "guess", group = "work", reference = "NA"), NULL))

  terms <- with(data, cbind(guess * y, y, guess == y, 1))
  cells <- model.matrix(~ 0 + work, data)[, rep(1:3, 4)] * terms[, rep(1:4, each = 3)]
  colnames(cells) <- paste0(rep(c("hit", "ill", "right", "all"), each = 3), 1:3)
  theirs <- survey::svycontrast(survey::svytotal(cells, design), list(
    quote(hit1 / ill1 - hit2 / ill2), quote(hit3 / ill3 - hit2 / ill2),
    quote(right1 / all1 - right2 / all2), quote(right3 / all3 - right2 / all2)
  ))
  metrics <- c("tpr", "accuracy")
  expect_named(coef(audit, metrics), paste0(rep(metrics, each = 2), c(":farm", ":caf\u00e9")))
  expect_equal(coef(audit, metrics), coef(theirs), ignore_attr = TRUE)
  expect_equal(vcov(audit, metrics), vcov(theirs), ignore_attr = TRUE)
  expect_identical(dimnames(vcov(audit)), rep(list(names(coef(audit))), 2))
  expect_identical(nobs(audit), nrow(data))
})

test_that("confint is the table's, and what cannot be had is refused", {
  needs_python()
  data <- transform(people(300), p = plogis((age - 45) / 10))
  known <- data[c("y", "guess", "p")]
  audit <- fm_audit(known, "y", prediction = "guess", group_probabilities = c(old = "p"), conf_level = 0.9)
  gaps <- subset(audit$gaps, estimator == "proxy_weighted")
  expect_identical(unname(confint(audit)), cbind(gaps$conf_low, gaps$conf_high))
  expect_identical(colnames(confint(audit, level = 0.9)), colnames(confint(lm(age ~ p, data), level = 0.9)))
  expect_identical(confint(audit, 2), confint(audit, names(coef(audit))[2]))
  expect_error(confint(audit, level = 0.95), "conf_level = 0.95", class = "fairmiss_error")
  expect_error(coef(audit, estimator = "mi"), "Choose from proxy_weighted", class = "fairmiss_error")
  expect_equal(sqrt(vcov(audit, "tpr")[[1]]), gaps$std_error[gaps$metric == "tpr"])
  expect_error(vcov(audit), "Give `metric`", class = "fairmiss_error")
})

test_that("a plot of many groups shows no more than a page has room for", {
  needs_python()
  set.seed(1)
  data <- data.frame(site = sprintf("site %02d", 1:40), y = rbinom(800, 1, 0.5), guess = rbinom(800, 1, 0.5))
  audit <- full_audit(data, prediction = "guess", group = "site")
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  expect_identical(lengths(lapply(plot(audit)[c("metric", "level")], unique)), c(metric = 3L, level = 30L))
  few <- c("site 05", "site 09")
  expect_setequal(plot(audit, level = few)$metric, audit$gaps$metric)
  expect_identical(unique(plot(audit, level = few)$level), few)
})
