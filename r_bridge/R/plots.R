simulation_keys <- c("experiment", "mechanism", "scoring", "distance", "ratio", "size", "metric", "level")

score_metrics <- c("auc", "brier", "observed_expected", "calibration_slope", "net_benefit")

plot.fm_audit <- function(x, metric = NULL, target = "complete_data", ...) {
  of_decisions <- setdiff(x$gaps$metric, score_metrics)
  metric <- metric %||% if (length(of_decisions)) of_decisions else unique(x$gaps$metric)
  require_choice("metric", metric, x$gaps$metric)
  require_choice("target", target, x$gaps$target)
  facts <- attr(x, "facts")
  gaps <- rows_of(x$gaps, x$gaps$target == target[1] & x$gaps$metric %in% metric)
  xlab <- sprintf("Gap from %s, with %g%% intervals", facts$reference, 100 * facts$conf_level)
  titles <- list(xlab = xlab, sub = paste("Target:", target[1]))
  draw <- function(rows, titles, ...) {
    dot_plot(
      rows$estimate, paste0(rows$metric, ", ", rows$level), rows$estimator, rows$conf_low, rows$conf_high,
      solid = 0, dotted = c(-1, 1) * tolerance_of(rows$metric[1], facts), titles = titles, ...
    )
  }
  # Rates share an axis, as do errors in the outcome's units. Each other metric has a scale of its own.
  scale <- ifelse(gaps$metric %in% c(score_metrics, "mse"), gaps$metric, "shared")
  panels <- Filter(function(rows) any(is.finite(rows$estimate)), split(gaps, factor(scale, unique(scale))))
  if (length(panels) > 1) stack_panels(panels, draw, titles, ...) else draw(c(panels, list(gaps))[[1]], titles, ...)
  invisible(gaps)
}

# NULL where there is none on the metric's scale.
tolerance_of <- function(metric, facts) {
  if (metric %in% score_metrics) facts$scores$tolerances[[metric]] else if (metric != "mse") facts[["tolerance"]]
}

# One above the other, with one legend and one set of titles.
stack_panels <- function(panels, draw, titles, ...) {
  before <- graphics::par(c("mfrow", "cex", "mex", "mar", "oma"))
  on.exit(graphics::par(before))
  labels <- lapply(panels, function(rows) unique(paste0(rows$metric, ", ", rows$level)))
  graphics::layout(matrix(seq_along(panels)), heights = lengths(labels) + 1.5)
  graphics::par(mar = c(2.2, 4, 0.3, 1), oma = c(3, 0, 3.5, 0))
  given <- list(...)
  outer <- names(given) %in% c("main", "sub", "xlab")
  for (at in seq_along(panels)) {
    do.call(draw, c(list(panels[[at]], list(xlab = ""), legend = at == 1, widest = unlist(labels)), given[!outer]))
  }
  titles <- utils::modifyList(titles, given[outer])
  graphics::title(main = titles$main, line = 2, outer = TRUE)
  graphics::title(xlab = titles$xlab, line = 0.4, outer = TRUE)
  graphics::title(sub = titles$sub, line = 1.6, outer = TRUE)
}

plot.fm_comparison <- function(x, metric = "equalized_odds", ...) {
  require_choice("metric", metric, x$standings$metric)
  shown <- rows_of(x$standings, is.na(x$standings$dataset) & x$standings$metric == metric[1])
  # The plainest method of each scope is what the others are compared with.
  difference <- replace(shown$difference, !duplicated(shown$scope), 0)
  dot_plot(
    difference, shown$method, shown$scope, shown$conf_low, shown$conf_high, solid = 0,
    titles = list(xlab = paste0(metric[1], " less the plainest method's, with 95% intervals")), ...
  )
  invisible(shown)
}

plot.fm_simulation <- function(x, measure = "bias", metric = x$performance$metric[1],
                               experiment = x$performance$experiment[1], ...) {
  table <- x$performance
  require_choice("measure", measure, sub("_mcse$", "", grep("_mcse$", names(table), value = TRUE)))
  require_choice("metric", metric, table$metric)
  require_choice("experiment", experiment, table$experiment)
  shown <- rows_of(table, table$metric %in% metric & table$experiment %in% experiment)
  keys <- Filter(function(key) key == "size" || length(unique(shown[[key]])) > 1, simulation_keys)
  settings <- do.call(paste, c(lapply(keys, function(key) paste(key, shown[[key]])), sep = ", "))
  value <- shown[[measure]]
  error <- shown[[paste0(measure, "_mcse")]]
  xlab <- paste0(measure, " (", toString(metric), " gap), with one Monte Carlo standard error")
  dot_plot(
    value, settings, shown$estimator, value - error, value + error, solid = if (measure == "bias") 0,
    titles = list(xlab = xlab), ...
  )
  invisible(shown)
}

plot.fm_ranking <- function(x, ...) {
  tested <- is.finite(x$critical_difference)
  dot_plot(
    x$ranks$mean_rank, x$ranks$method, dotted = if (tested) x$ranks$mean_rank[1] + x$critical_difference,
    titles = list(xlab = "Mean rank (lower is better)", sub = if (tested) "Dotted: best plus critical difference"),
    ...
  )
  invisible(x$ranks)
}

plot.fm_mask <- function(x, ...) {
  shown <- rows_of(x$rates, x$rates$unit == "column")
  dot_plot(
    shown$achieved, shown$column_name, ifelse(is.na(shown$level), "all rows", shown$level), solid = 0,
    dotted = attr(x, "facts")[["rate"]], titles = list(xlab = "Share of values removed"), ...
  )
  invisible(shown)
}

# One line per label, and on it one point per series. `...` overrides the titles and limits.
dot_plot <- function(value, label, series = "", low = NA, high = NA, solid = NULL, dotted = NULL, titles, ...,
                     legend = TRUE, widest = label) {
  if (!any(is.finite(value))) fail("There is nothing to plot: every value is undefined. See the table's notes.")
  labels <- unique(label)
  kinds <- unique(series)
  kind <- match(series, kinds)
  y <- -match(label, labels) - 0.7 * (kind - (length(kinds) + 1) / 2) / length(kinds)
  colours <- grDevices::palette.colors(9, "Okabe-Ito")[c(1, 6, 7, 4, 8, 2, 3, 9)]
  colours <- rep_len(unname(colours), length(kinds))
  shapes <- rep_len(c(16, 17, 15, 18, 1, 2, 0), length(kinds))
  margin <- min(max(graphics::strwidth(widest, "inches")) + 0.3, graphics::par("fin")[1] / 2)
  before <- graphics::par(mai = replace(graphics::par("mai"), 2, margin))
  on.exit(graphics::par(before))
  limits <- list(xlim = range(value, low, high, solid, dotted, finite = TRUE), ylim = -c(length(labels) + 0.5, 0.5))
  frame <- utils::modifyList(c(limits, titles, ylab = "", yaxt = "n", type = "n"), list(...))
  do.call(graphics::plot, c(list(NA), frame))
  graphics::axis(2, -seq_along(labels), labels, las = 1, tick = FALSE, gap.axis = -1)
  graphics::abline(h = -seq_along(labels)[-1] + 0.5, col = "grey92")
  graphics::abline(v = solid, col = "grey50")
  graphics::abline(v = dotted, lty = 3)
  graphics::segments(low, y, high, y, col = colours[kind])
  graphics::points(value, y, col = colours[kind], pch = shapes[kind])
  if (legend && length(kinds) > 1) {
    graphics::legend(
      "bottom", kinds, col = colours, pch = shapes, inset = c(0, 1), horiz = TRUE, xpd = NA, bty = "n",
      text.width = graphics::strwidth(paste0(kinds, "   "))
    )
  }
}
