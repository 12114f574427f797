fm_ampute <- function(data, mechanism, rate = NULL, group = NULL, level = NULL, related = NULL, predictive = NULL,
                      outcome = NULL, edges = NULL, columns = NULL, coefficients = NULL, intercept = NULL,
                      covariates = NULL, seed = 0, name = NULL, db = NULL, where = NULL, na = NULL,
                      encoding = NULL, skip = NULL, names = NULL) {
  reply <- python_job("ampute", given())
  masked <- worked_on(reply$source, data)
  missing <- frame_from_python(reply$missing)
  for (column in names(missing)) masked <- without_cells(masked, column, which(missing[[column]]))
  if (length(reply$withheld)) attr(masked, "fairmiss_withheld") <- reply$withheld
  parts <- list(
    data = masked, missing = missing, rates = frame_from_python(reply$rates),
    probabilities = as.vector(reply$probabilities)
  )
  new_result(parts, "mask", text = reply$text, facts = c(reply$recipe, seed = seed))
}

fm_impute <- function(data, imputer = "mice", m = if (imputer %in% c("mice", "r-mice")) 5 else 1, iterations = NULL,
                      exclude = NULL, seed = 0, db = NULL, where = NULL, columns = NULL, na = NULL,
                      encoding = NULL, skip = NULL, names = NULL) {
  need_package("mice")
  reply <- python_job("impute", given())
  table <- as.data.frame(worked_on(reply$source, data, columns))
  names <- stats::setNames(nm = names(table))
  filled <- lapply(names, function(name) as.vector(reply$filled[[name]]$rows))
  imp <- lapply(names, function(name) {
    rows <- filled[[name]]
    wire <- reply$filled[[name]]$draws
    draws <- if (is.null(wire)) logical() else column_from_python(wire, if (is.data.frame(data)) data[[name]])
    each <- lapply(stats::setNames(nm = seq_len(m)), function(i) take(draws, (i - 1) * length(rows) + seq_along(rows)))
    structure(each, class = "data.frame", row.names = rownames(table)[rows])
  })
  cells <- matrix(FALSE, nrow(table), ncol(table), dimnames = dimnames(table))
  for (name in names) cells[filled[[name]], name] <- TRUE
  used <- as.numeric(!names %in% c(unlist(to_python(exclude)), attr(data, "fairmiss_withheld")))
  predictors <- outer(used, used) - diag(used, length(used))
  dimnames(predictors) <- list(unname(names), unname(names))
  # as.mids() would run mice on the table, which fails on dates, text and unusual names, and draws random numbers.
  mice::mids(
    data = table, imp = imp, m = m, where = cells, blocks = as.list(names), call = match.call(),
    nmis = vapply(table, function(column) sum(is.na(column)), integer(1)),
    method = ifelse(lengths(filled) > 0, paste("fairmiss", imputer), ""), predictorMatrix = predictors,
    visitSequence = unname(names), post = vapply(names, function(name) "", ""), ignore = logical(nrow(table)),
    seed = seed, iteration = 0, lastSeedValue = NULL, chainMean = NULL, chainVar = NULL, loggedEvents = NULL
  )
}
