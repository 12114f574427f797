test_that("a table of counts is audited with no outcome", {
  needs_python()
  counts <- as.data.frame(apply(UCBAdmissions, 1:2, sum) |> as.table())
  audit <- fm_audit(counts, group = "Gender", prediction = "Admit", predicted_positive = "Admitted", count = "Freq")
  rates <- proportions(xtabs(Freq ~ Gender + Admit, counts), 1)[, "Admitted"]
  expect_equal(setNames(audit$impact$ratio, audit$impact$level)[names(rates)], rates / max(rates))
  expect_identical(glance(audit)$nobs, as.integer(sum(UCBAdmissions)))
  expect_true("impact" %in% names(summary(audit)))
  expect_match(fm_report(audit, format = "md"), "impact ratio for Gender = Female")
})

test_that("a model's scores are cut at their median, with no outcome in the data", {
  needs_python()
  data <- people()
  fit <- glm(y ~ age + sex, binomial, data)
  audit <- fm_audit(data[c("age", "sex")], group = "sex", model = fit, threshold = "median")
  scores <- predict(fit, data)
  expect_equal(rates_of(audit, "selection_rate"), means_by(scores > median(scores), data$sex))
})

test_that("several classes of the outcome are positive for a model of them together", {
  needs_python()
  data <- transform(people()[c("age", "sex")], action = cut(age + rnorm(600, sd = 9), 4, letters[1:4]))
  fit <- glm(action %in% c("c", "d") ~ age, binomial, data)
  audit <- fm_audit(data, "action", "sex", model = fit, positive = c("c", "d"))
  right <- (predict(fit, data) >= 0) == (data$action %in% c("c", "d"))
  expect_equal(rates_of(audit, "accuracy"), means_by(right, data$sex))
})

test_that("group probabilities are named by their level", {
  needs_python()
  data <- transform(people()[c("age", "guess")], p = plogis((age - 45) / 10))
  audit <- fm_audit(data, prediction = "guess", group_probabilities = c(older = "p"))
  expect_equal(rates_of(audit, "selection_rate", "proxy_weighted")[["older"]], weighted.mean(data$guess, data$p))
  expect_true("proxy" %in% audit$bounds$method)
})
