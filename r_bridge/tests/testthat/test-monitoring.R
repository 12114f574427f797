test_that("slices keep the order of their dates, and a date can label the run", {
  needs_python()
  data <- people()
  data$month <- rep(as.Date(c("2026-01-01", "2025-12-01")), 300)
  audit <- full_audit(data, prediction = "guess", by = "month", label = as.Date("2026-01-31"))
  expect_equal(unique(audit$slices$slice), c("2025-12-01", "2026-01-01"))
  expect_equal(unique(audit$slice_tests$df), 1)
  expect_match(fm_report(audit), "(2026-01-31)</h1>", fixed = TRUE)
})

test_that("groups and slices keep their factors' order, with the same numbers", {
  needs_python()
  data <- people(300)[c("sex", "age", "y", "guess")]
  data$site <- factor(rep(c("north", "east"), 150), c("north", "east"))
  data$old <- data$age > 40
  audit <- function(data) full_audit(data, prediction = "guess", group = c("sex", "old"), by = "site")
  ours <- audit(data)
  expect_identical(unique(ours$rates$level), c("m & FALSE", "m & TRUE", "f & FALSE", "f & TRUE"))
  expect_identical(unique(ours$slices$slice), c("north", "east"))
  ordered <- audit(transform(data, sex = as.ordered(sex), site = as.ordered(site)))
  # An ordered factor also changes which level a note gives as its example, and which one is a covariate's indicator.
  tables <- function(x) lapply(x[names(x)], function(table) table[setdiff(names(table), c("note", "difference"))])
  expect_equal(tables(ours), tables(ordered))
  expect_identical(attr(ours, "text"), attr(ordered, "text"))
  expect_equal(vcov(ours), vcov(ordered))
})

test_that("a failed gate is an error that carries the audit", {
  needs_python()
  gated <- function(...) full_audit(people(), prediction = "guess", criterion = "equal_opportunity", ...)
  error <- expect_error(gated(fail_on = "undetermined"), class = "fairmiss_gate_error")
  expect_equal(error$failures, c(equal_opportunity = "undetermined"))
  expect_equal(error$audit$gaps, gated(fail_on = "outside")$gaps)
})
