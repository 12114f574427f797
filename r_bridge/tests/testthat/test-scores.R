# The dotted lines of each panel.
drawn <- function(audit, ...) {
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  grDevices::dev.control("enable")
  before <- graphics::par("mfrow", "mai", "oma", "cex")
  plot(audit, ...)
  expect_equal(graphics::par(names(before)), before)
  calls <- lapply(grDevices::recordPlot()[[1]], function(step) as.list(step[[2]]))
  lines <- Filter(function(call) identical(call[[1]]$name, "C_abline") && identical(call[[8]], 3), calls)
  lapply(lines, `[[`, 5)
}

test_that("a model gives its probabilities with no threshold, and keeps its own decisions", {
  needs_python()
  data <- people(300)[c("sex", "age", "y")]
  risk <- function(rows) plogis((rows$age - 45) / 8)
  .S3method("predict", "cautious", function(object, newdata, type = "class", ...) {
    if (type == "class") return(factor(risk(newdata) > 0.8, c(FALSE, TRUE)))
    if (!object$has_probabilities) stop("no probabilities")
    cbind(`FALSE` = 1 - risk(newdata), `TRUE` = risk(newdata))
  })
  for (has_probabilities in c(TRUE, FALSE)) {
    model <- structure(list(formula = y ~ age, has_probabilities = has_probabilities), class = "cautious")
    audit <- quick_audit(data, model = model)
    expect_equal(rates_of(audit, "accuracy"), means_by((risk(data) > 0.8) == data$y, data$sex))
    if (has_probabilities) expect_equal(rates_of(audit, "auc"), auc_by(data$age, data))
    expect_identical("auc" %in% audit$rates$metric, has_probabilities)
  }
  expect_equal(rates_of(quick_audit(data, model = glm(y ~ age, binomial, data)), "auc"), auc_by(data$age, data))
})

test_that("each scale has its own panel and tolerance", {
  needs_python()
  data <- transform(people(), risk = plogis((age - 45) / 8))
  audit <- quick_audit(data, prediction = "risk", tolerance = 0.07, tolerances = c(auc = 0.03))
  expect_equal(unique(drawn(audit)), list(c(-0.07, 0.07)))
  panels <- drawn(audit, metric = c("tpr", "fpr", "auc", "calibration_slope"), main = "Title")
  expect_equal(panels[1:3], list(c(-0.07, 0.07), c(-0.07, 0.07), c(-0.03, 0.03)))
  expect_length(panels, 4)
  expect_false(0.07 %in% panels[[4]])
  errors <- fm_audit(transform(mtcars, guess = 37 - 5 * wt), "mpg", "am", "guess", tolerance = 2)
  expect_equal(drawn(errors, c("mae", "mse")), list(c(-2, 2), numeric()))
})

test_that("a score with no threshold is summarised and plotted", {
  needs_python()
  audit <- suppressWarnings(full_audit(people(), prediction = "age", tolerances = c(auc = 0.1)))
  expect_identical(unique(audit$gaps$metric), "auc")
  expect_output(print(summary(audit)), "auc")
  expect_equal(drawn(audit), list(c(-0.1, 0.1)))
  by_default <- suppressWarnings(quick_audit(people(), prediction = "age", tolerance = 0.2))
  expect_equal(drawn(by_default), list(c(-0.2, 0.2)))
})
