fm_ampute <- function(data, mechanism, rate = NULL, group = NULL, level = NULL, related = NULL, predictive = NULL,
                      outcome = NULL, edges = NULL, columns = NULL, coefficients = NULL, intercept = NULL,
                      covariates = NULL, seed = 0, name = NULL, db = NULL, where = NULL, na = NULL,
                      encoding = NULL, skip = NULL, names = NULL) {
  data <- collected(data)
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
  data <- collected(data)
  reply <- python_job("impute", given())
  table <- as.data.frame(worked_on(reply$source, data, columns))
  names <- stats::setNames(nm = names(table))
  filled <- lapply(names, function(name) as.vector(reply$filled[[name]]$rows))
  imp <- lapply(names, function(name) {
    rows <- filled[[name]]
    wire <- reply$filled[[name]]$draws
    draws <- if (is.null(wire)) logical() else column_from_python(wire, if (is.data.frame(data)) data[[name]])
    nth <- function(i) take(draws, (i - 1) * length(rows) + seq_along(rows))
    structure(lapply(stats::setNames(nm = seq_len(m)), nth), class = "data.frame", row.names = rownames(table)[rows])
  })
  cells <- matrix(FALSE, nrow(table), ncol(table), dimnames = dimnames(table))
  for (name in names) cells[filled[[name]], name] <- TRUE
  used <- as.numeric(!names %in% c(unlist(to_python(exclude)), attr(data, "fairmiss_withheld")))
  predictors <- outer(used, used) - diag(used, length(used))
  dimnames(predictors) <- list(unname(names), unname(names))
  each <- function(value) lapply(names, function(name) value)
  no_chains <- array(NA_real_, c(length(names), 0, m), list(unname(names), NULL, paste("Chain", seq_len(m))))
  # as.mids() would run mice on the table, which fails on dates, text and unusual names, and draws random numbers.
  mice::mids(
    data = table, imp = imp, m = m, where = cells, blocks = as.list(names), call = match.call(),
    nmis = vapply(table, function(column) sum(is.na(column)), integer(1)),
    method = ifelse(lengths(filled) > 0, paste("fairmiss", imputer), ""), predictorMatrix = predictors,
    visitSequence = unname(names), post = unlist(each("")), calltype = unlist(each("pred")), blots = each(list()),
    formulas = lapply(names, function(name) stats::as.formula(call("~", as.name(name), 1), baseenv())),
    ignore = logical(nrow(table)), seed = seed, iteration = 0, lastSeedValue = NULL, chainMean = no_chains,
    chainVar = no_chains, loggedEvents = NULL
  )
}
