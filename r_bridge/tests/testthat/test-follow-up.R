test_that("a plan is drawn, chased and audited, with a model from R", {
  needs_python()
  set.seed(1)
  full <- data.frame(key = sprintf("p%04d", 1:1500), sex = sample(c("F", "M"), 1500, TRUE), x = rnorm(1500))
  full$ill <- rbinom(1500, 1, plogis(2 * full$x))
  fit <- glm(ill ~ x, binomial, full)
  known <- transform(full, ill = ifelse(runif(1500) < 0.1 + 0.7 * ill * (sex == "F"), NA, ill))

  outlook <- fm_follow_up(known, "ill", "sex", model = fit, metric = "tpr")
  expect_equal(max(outlook$n_chased), sum(is.na(known$ill)))
  plan <- fm_follow_up(known, "ill", "sex", model = fit, id = "key", budget = 150, metric = "tpr")
  expect_equal(plan$key, known$key[plan$row + 1])
  expect_equal(sum(plan$chosen), 150)

  chased <- known$key %in% plan$key[plan$chosen]
  known$ill[chased] <- full$ill[chased]
  audit <- fm_audit(known[1500:1, ], "ill", "sex", model = fit, id = "key", follow_up = plan)
  expect_equal(glance(audit)$estimator, "follow_up")
  ours <- subset(audit$rates, estimator == "follow_up" & metric == "tpr" & level == "F")
  truth <- with(subset(full, sex == "F" & ill == 1), mean(coef(fit)[1] + coef(fit)[2] * x >= 0))
  expect_true(ours$conf_low < truth && truth < ours$conf_high)
  expect_error(fm_audit(known[1500:1, ], "ill", "sex", model = fit, follow_up = plan), "does not match")
})
