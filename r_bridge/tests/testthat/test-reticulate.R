# Users who skip this package, and let reticulate convert their data.

holey <- function() {
  data <- people()
  data$guess[1:30] <- NA
  data$region <- factor(data$work, c("caf\u00e9", "farm", "NA"))
  data$zone <- addNA(factor(data$sex))
  data$zone[31:60] <- NA
  data
}

holes_in <- function(frame) unlist(reticulate::py_to_r(frame$isna()$sum()$to_dict()))

test_that("plain reticulate loses no NA", {
  needs_python()
  python <- reticulate::import("fairmiss_stats", convert = FALSE)
  data <- holey()
  expected <- vapply(data, function(column) sum(is.na(as.character(column))), 1L)
  for (nullable in c(FALSE, TRUE)) {
    before <- options(reticulate.pandas_use_nullable_dtypes = nullable)
    expect_identical(holes_in(python$read(data)), expected)
    expect_identical(holes_in(python$ampute(data, "mcar", 0)$apply(data)), expected)
    filled <- python$MeanModeImputer()$fit_transform(data[c("y", "guess")])
    expect_identical(as.vector(reticulate::py_to_r(filled$guess$min()$item())), 0L)
    options(before)
  }
})

test_that("plain reticulate gives this package's audit", {
  needs_python()
  python <- reticulate::import("fairmiss_stats")
  data <- holey()[c("y", "guess", "region", "age")]
  direct <- python$audit(data, outcome = "y", group = "region", prediction = "guess", seed = 1)$gaps
  ours <- fm_audit(data, outcome = "y", group = "region", prediction = "guess", seed = 1)$gaps
  expect_identical(direct$estimate, ours$estimate)
  expect_identical(direct$level, ours$level)
})
