# An audit's gaps as the coefficients of a model, for packages that test contrasts or pool studies.

coef.fm_result <- function(object, metric = NULL, estimator = NULL, target = NULL, complete = TRUE, ...) {
  refuse_unused("coef", ...)
  gaps <- chosen_gaps(object, metric, estimator, target, complete)
  stats::setNames(gaps$estimate, gap_names(gaps))
}

confint.fm_result <- function(object, parm, level = NULL, metric = NULL, estimator = NULL, target = NULL, ...) {
  refuse_unused("confint", ...)
  gaps <- chosen_gaps(object, metric, estimator, target)
  if (!is.null(level)) require_level(object, level)
  tail <- (1 - attr(object, "facts")$conf_level) / 2
  percents <- paste(format(100 * c(tail, 1 - tail), trim = TRUE, scientific = FALSE, digits = 3), "%")
  limits <- matrix(c(gaps$conf_low, gaps$conf_high), ncol = 2, dimnames = list(gap_names(gaps), percents))
  if (missing(parm)) return(limits)
  if (is.character(parm)) require_choice("gap", parm, rownames(limits))
  limits[parm, , drop = FALSE]
}

vcov.fm_result <- function(object, metric = NULL, estimator = NULL, target = NULL, complete = TRUE, ...) {
  refuse_unused("vcov", ...)
  gaps <- chosen_gaps(object, metric, estimator, target, complete)
  own <- function(block) block$target == gaps$target[1] && block$estimator == gaps$estimator[1]
  blocks <- Filter(own, attr(object, "covariances"))
  if (!length(blocks)) fail("A store keeps standard errors, but no covariances. Use the result of fm_audit() itself.")
  block <- Find(function(block) all(gaps$metric %in% block$metrics), blocks)
  if (is.null(block)) {
    sets <- vapply(blocks, function(block) deparse1(as.character(block$metrics)), "")
    fail(
      "For ", gaps$estimator[1], " in this audit, not all metrics have a covariance with each other: see ",
      "?coef.fm_result. Give `metric` from one of these sets: ", paste(sets, collapse = "; "), "."
    )
  }
  at <- (match(gaps$metric, block$metrics) - 1) * length(block$levels) + match(gaps$level, block$levels)
  covariance <- matrix(block$matrix[at, at], length(at), dimnames = rep(list(gap_names(gaps)), 2))
  replace(covariance, is.nan(covariance), NA)
}

gap_names <- function(gaps) paste0(gaps$metric, ":", gaps$level)

# By default, those that the report leads with.
chosen_gaps <- function(x, metric, estimator, target, complete = TRUE) {
  if (!inherits(x, "fm_audit")) fail("Only an audit has coefficients. For the table of a ", kind_of(x), ", use tidy().")
  if (length(estimator) > 1) fail("Give one `estimator`.")
  gaps <- gaps_of(x, metric, estimator %||% attr(x, "facts")$headline, target)
  rows_of(gaps, complete | !is.na(gaps$estimate))
}

gaps_of <- function(x, metric, estimator, target) {
  if (length(target) > 1) fail("Give one `target`.")
  keep <- function(gaps, column, values) {
    require_choice(column, values, gaps[[column]])
    rows_of(gaps, gaps[[column]] %in% values)
  }
  gaps <- keep(x$gaps, "target", target %||% attr(x, "facts")$leading_target %||% x$gaps$target[1])
  gaps <- keep(gaps, "estimator", estimator %||% gaps$estimator)
  if (is.null(metric)) return(gaps)
  gaps <- keep(gaps, "metric", metric)
  `rownames<-`(gaps[order(match(gaps$metric, metric)), ], NULL)
}
