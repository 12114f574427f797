# What each result's plot shows. A figure is described once, and drawing.R draws it with base graphics or ggplot2.

plot.fm_audit <- function(x, metric = NULL, target = NULL, ..., estimator = NULL, level = NULL) {
  draw_base(audit_figure(x, metric, target, estimator, level), ...)
}

plot.fm_comparison <- function(x, metric = NULL, ...) draw_base(comparison_figure(x, metric), ...)

plot.fm_simulation <- function(x, measure = NULL, metric = NULL, experiment = NULL, ...) {
  draw_base(simulation_figure(x, measure, metric, experiment), ...)
}

plot.fm_ranking <- function(x, ...) draw_base(ranking_figure(x), ...)

plot.fm_mask <- function(x, ...) draw_base(mask_figure(x), ...)

autoplot.fm_result <- function(object, ...) {
  describe <- switch(kind_of(object),
    audit = audit_figure, comparison = comparison_figure, simulation = simulation_figure, ranking = ranking_figure,
    mask = mask_figure
  )
  draw_ggplot(describe(object, ...))
}

# Each panel has a line for each label, and on it a point for each series. Panels of one `scale` share their limits,
# and `dotted` holds each panel's dotted lines. `rows` are those of the result's table.
dot_figure <- function(rows, value, label, xlab, series = "", low = NA_real_, high = NA_real_, panel = "", scale = "",
                       solid = NULL, dotted = list(NULL), sub = NULL) {
  if (!any(is.finite(value))) fail("There is nothing to plot: every value is undefined. See the table's notes.")
  in_order <- function(x) factor(x, unique(x))
  points <- data.frame(
    panel = in_order(panel), label = in_order(label), series = in_order(series), scale, value, low, high
  )
  list(rows = rows, points = points, solid = solid, dotted = dotted, xlab = xlab, sub = sub)
}

score_metrics <- c("auc", "brier", "observed_expected", "calibration_slope", "net_benefit")

# With more groups than these, a page has room for one row of panels; and for no more labels.
many_levels <- 8
most_levels <- 30

audit_figure <- function(x, metric = NULL, target = NULL, estimator = NULL, level = NULL) {
  facts <- attr(x, "facts")
  gaps <- gaps_of(x, metric, estimator, target)
  if (is.null(estimator)) gaps <- beside_complete_cases(gaps, facts$headline)
  if (!is.null(level)) {
    require_choice("level", as.character(level), gaps$level)
    gaps <- rows_of(gaps, gaps$level %in% level)
  }
  n_levels <- length(unique(gaps$level))
  if (is.null(metric)) {
    narrowed <- function(gaps, keep) if (any(keep)) rows_of(gaps, keep) else gaps
    gaps <- narrowed(gaps, !gaps$metric %in% score_metrics)
    gaps <- narrowed(gaps, n_levels > many_levels & gaps$metric %in% c("selection_rate", "tpr", "fpr"))
  }
  gaps <- rows_of(gaps, gaps$metric %in% gaps$metric[is.finite(gaps$estimate)])
  alone <- if (length(unique(gaps$estimator)) == 1) paste0(" by ", gaps$estimator[1])
  sub <- paste0(100 * facts$conf_level, "% intervals", alone, " for the target ", gaps$target[1])
  if (is.null(level) && n_levels > most_levels) {
    # By the end of the interval that is nearer to 0, or the smallest groups would fill the plot.
    clearest <- unique(gaps$level[order(-pmax(gaps$conf_low, -gaps$conf_high))])
    gaps <- rows_of(gaps, gaps$level %in% utils::head(clearest, most_levels))
    sub <- sprintf("%s. The %d clearest of %d groups", sub, most_levels, n_levels)
  }
  metrics <- unique(gaps$metric)
  title <- function(name) sub("^(.)", "\\U\\1", attr(x, "labels")[[name]] %||% name, perl = TRUE)
  dot_figure(
    gaps, gaps$estimate, gaps$level, paste("Gap from", facts$reference), series = gaps$estimator,
    low = gaps$conf_low, high = gaps$conf_high, panel = vapply(gaps$metric, title, "", USE.NAMES = FALSE),
    # Rates share a scale, as do errors in the outcome's units. Each other metric has its own.
    scale = ifelse(gaps$metric %in% c(score_metrics, "mse"), gaps$metric, "shared"),
    solid = 0, dotted = lapply(metrics, function(name) c(-1, 1) * tolerance_of(name, facts)), sub = sub
  )
}

# The headline, and the complete cases if they say something else.
beside_complete_cases <- function(gaps, headline) {
  estimates <- function(name) gaps$estimate[gaps$estimator == name]
  if (!length(estimates(headline))) return(gaps)
  differ <- !isTRUE(all.equal(estimates("complete_case"), estimates(headline)))
  rows_of(gaps, gaps$estimator %in% c(headline, if (differ) "complete_case"))
}

# NULL where there is none on the metric's scale.
tolerance_of <- function(metric, facts) {
  if (metric %in% score_metrics) facts$scores$tolerances[[metric]] else if (metric != "mse") facts[["tolerance"]]
}

comparison_figure <- function(x, metric = NULL) {
  metric <- metric[1] %||% "equalized_odds"
  require_choice("metric", metric, x$standings$metric)
  shown <- rows_of(x$standings, is.na(x$standings$dataset) & x$standings$metric == metric)
  # The plainest method of each scope is what the others are compared with.
  difference <- replace(shown$difference, !duplicated(shown$scope), 0)
  dot_figure(
    shown, difference, shown$method, paste(metric, "less the plainest method's, with 95% intervals"),
    series = shown$scope, low = shown$conf_low, high = shown$conf_high, solid = 0
  )
}

simulation_keys <- c("experiment", "mechanism", "scoring", "distance", "ratio", "size", "metric", "level")

simulation_figure <- function(x, measure = NULL, metric = NULL, experiment = NULL) {
  table <- x$performance
  measure <- measure %||% "bias"
  metric <- metric %||% table$metric[1]
  experiment <- experiment %||% table$experiment[1]
  require_choice("measure", measure, sub("_mcse$", "", grep("_mcse$", names(table), value = TRUE)))
  require_choice("metric", metric, table$metric)
  require_choice("experiment", experiment, table$experiment)
  shown <- rows_of(table, table$metric %in% metric & table$experiment %in% experiment)
  keys <- Filter(function(key) key == "size" || length(unique(shown[[key]])) > 1, simulation_keys)
  settings <- do.call(paste, c(lapply(keys, function(key) paste(key, shown[[key]])), sep = ", "))
  value <- shown[[measure]]
  error <- shown[[paste0(measure, "_mcse")]]
  dot_figure(
    shown, value, settings, paste0(measure, " (", toString(metric), " gap), with one Monte Carlo standard error"),
    series = shown$estimator, low = value - error, high = value + error, solid = if (measure == "bias") 0
  )
}

ranking_figure <- function(x) {
  tested <- is.finite(x$critical_difference)
  dot_figure(
    x$ranks, x$ranks$mean_rank, x$ranks$method, "Mean rank (lower is better)",
    dotted = list(if (tested) x$ranks$mean_rank[1] + x$critical_difference),
    sub = if (tested) "Dotted: best plus critical difference"
  )
}

mask_figure <- function(x) {
  shown <- rows_of(x$rates, x$rates$unit == "column")
  dot_figure(
    shown, shown$achieved, shown$column_name, "Share of values removed",
    series = ifelse(is.na(shown$level), "all rows", shown$level), solid = 0, dotted = list(attr(x, "facts")[["rate"]])
  )
}
