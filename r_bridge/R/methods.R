# These choose and arrange what Python computed.

print.fm_result <- function(x, ...) {
  cat(sub("\n+$", "", attr(x, "text")), "\n\n", sep = "")
  cat(strwrap(paste0("$", names(x), collapse = " "), initial = "Elements: ", prefix = "  "), sep = "\n")
  invisible(x)
}

kind_of <- function(x) sub("^fm_", "", class(x)[1])

rows_of <- function(table, keep, columns = names(table)) {
  table <- table[which(keep), columns, drop = FALSE]
  rownames(table) <- NULL
  table
}

summary.fm_result <- function(object, ...) {
  refuse_unused("summary", ...)
  headline <- function(table) rows_of(table, table$estimator == attr(object, "facts")$headline)
  some <- function(table, ...) table[intersect(c(...), names(table))]
  tables <- switch(kind_of(object),
    audit = c(
      if (is.null(attr(object, "facts")[["outcome"]])) object["impact"],
      if (startsWith(attr(object, "facts")$headline, "proxy")) object["bounds"],
      list(gaps = headline(object$gaps), parity = headline(object$parity), ledger = object$ledger)
    ),
    comparison = list(standings = rows_of(object$standings, is.na(object$standings$dataset))),
    simulation = list(performance = some(
      object$performance, simulation_keys, "estimator", "n_replicates", "bias", "bias_mcse", "coverage", "coverage_mcse"
    )),
    ranking = object[c("ranks", "pairs")],
    mask = object["rates"]
  )
  structure(c(list(overview = glance(object)), tables), class = "fm_summary")
}

print.fm_summary <- function(x, digits = 3, ...) {
  for (name in names(x)) {
    table <- x[[name]]
    # A score with no threshold has no parity criteria.
    if (!NROW(table)) next
    # Notes are sentences, so they go under the table, with a number in it.
    notes <- unique(stats::na.omit(table[["note"]]))
    table$note <- if (length(notes)) ifelse(is.na(table$note), "", match(table$note, notes))
    cat("$", name, "\n", sep = "")
    print(table[vapply(table, function(column) !all(is.na(column)), TRUE)], digits = digits, row.names = FALSE, ...)
    writeLines(c(strwrap(sprintf("%d: %s", seq_along(notes), notes), exdent = 3), ""))
  }
  invisible(x)
}

# data.frame() passes arguments of its own, so `...` cannot be refused.
as.data.frame.fm_result <- function(x, row.names = NULL, optional = FALSE, table = NULL, ...) {
  main <- c(audit = "gaps", comparison = "scores", simulation = "performance", ranking = "ranks", mask = "rates")
  table <- table %||% main[[kind_of(x)]]
  require_choice("table", table, names(Filter(is.data.frame, unclass(x))))
  as.data.frame(x[[table]], row.names = row.names)
}

nobs.fm_result <- function(object, ...) {
  switch(kind_of(object),
    audit = attr(object, "facts")$n_rows,
    ranking = attr(object, "facts")$n_blocks,
    mask = nrow(object$data),
    fail("A ", kind_of(object), " has many samples, and no one number of observations. See glance().")
  )
}

tidy.fm_result <- function(x, table = NULL, conf.int = TRUE, conf.level = NULL, ...) {
  refuse_unused("tidy", ...)
  table <- as.data.frame(x, table = table)
  if (!conf.int) table <- table[setdiff(names(table), c("conf_low", "conf_high"))]
  if (!is.null(conf.level) && "conf_low" %in% names(table)) require_level(x, conf.level)
  brooms <- names(table) %in% c("std_error", "conf_low", "conf_high", "p_value")
  names(table)[brooms] <- sub("_", ".", names(table)[brooms], fixed = TRUE)
  table
}

# An interval is not its estimate plus a multiple of its standard error, so another level needs the data.
require_level <- function(x, level) {
  facts <- attr(x, "facts")
  computed <- switch(kind_of(x), audit = facts$conf_level, comparison = 0.95, ranking = 1 - facts$alpha, NA)
  if (isTRUE(all.equal(level, computed))) return()
  known <- if (!is.na(computed)) paste0("are at ", 100 * computed, "%, and ")
  remedy <- switch(kind_of(x),
    audit = paste0("Call fm_audit() with conf_level = ", toString(level), "."),
    ranking = "Call fm_rank() with another `alpha`.",
    "Leave out `conf.level`."
  )
  fail("These intervals ", known, "cannot be changed afterwards. ", remedy)
}

refuse_unused <- function(method, ...) {
  if (...length()) {
    fail(method, "() does not use ", sub("^list", "", deparse1(substitute(list(...)))), ". See its help page.")
  }
}

require_choice <- function(what, value, choices) {
  if (!length(value) || !all(value %in% choices)) {
    fail("There is no ", what, " '", setdiff(value, choices)[1], "' here. Choose from ", toString(unique(choices)), ".")
  }
}

one_row <- function(...) plain_frame(lapply(list(...), `%||%`, NA), 1L)

glance.fm_audit <- function(x, ...) {
  facts <- attr(x, "facts")
  one_row(
    outcome = facts$outcome, group = toString(facts$group), reference = facts$reference, task = facts$task,
    estimator = facts$headline, nobs = stats::nobs(x),
    n_usable = (facts$targets$complete_data %||% facts$targets$deployed)$n_usable,
    n_groups = length(facts$levels), tolerance = facts[["tolerance"]] %||% NA_real_, conf.level = facts$conf_level,
    seed = facts$seed
  )
}

glance.fm_comparison <- function(x, ...) {
  facts <- attr(x, "facts")
  one_row(
    name = facts$name, n_datasets = length(facts$datasets), folds = facts$folds, n_scores = nrow(x$scores),
    n_failures = nrow(x$failures), seed = facts$seed
  )
}

glance.fm_simulation <- function(x, ...) {
  facts <- attr(x, "facts")
  one_row(
    name = facts$name, n_experiments = length(unique(x$performance$experiment)), n_estimates = nrow(x$replicates),
    seed = facts$seed
  )
}

glance.fm_ranking <- function(x, ...) {
  facts <- attr(x, "facts")
  one_row(
    statistic = x$statistic, p.value = x$p_value, f_statistic = x$f_statistic, f_p_value = x$f_p_value,
    critical_difference = x$critical_difference, alpha = facts$alpha, n_methods = nrow(x$ranks),
    n_blocks = facts$n_blocks
  )
}

glance.fm_mask <- function(x, ...) {
  facts <- attr(x, "facts")
  overall <- function(unit) x$rates$n_removed[is.na(x$rates$level) & x$rates$unit == unit]
  one_row(
    mechanism = facts$mechanism, rate = facts[["rate"]] %||% NA_real_, nobs = stats::nobs(x),
    n_rows_hit = overall("row"), n_cells_removed = overall("cell"), seed = facts$seed
  )
}
