# A survey design as columns of weights, strata and clusters. What its variance needs beyond those goes in `r_design`,
# and fairmiss_stats/auditing/design_columns.py is the other end.

design_arguments <- c(
  "weights", "strata", "cluster", "subcluster", "fpc", "replicate_weights", "replicate_type", "fay_rho",
  "replicate_scale", "replicate_mse", "replicate_df"
)

with_design <- function(arguments) {
  design <- arguments$data
  for (name in design_arguments) {
    if (!is.null(arguments[[name]])) fail("The survey design gives the ", name, ". Leave out `", name, "`.")
  }
  if (!is.null(arguments$query)) fail("`query` could undo a survey design. Derive columns with update(design, ...).")
  replicated <- inherits(design, "svyrep.design")
  staged <- inherits(design, "survey.design2") && !isTRUE(design$pps)
  if (!is.data.frame(design$variables) || !(replicated || staged)) {
    fail(
      "Standard errors for two-phase, PPS and database-backed designs are not supported. Pass ",
      "svydesign(ids =, strata =, weights =, data =) on a data frame."
    )
  }
  weights <- as.vector(if (replicated) unlist(design$pweights, use.names = FALSE) else 1 / design$prob)
  # subset() keeps the rows of a calibrated design, and gives those outside it a weight of 0.
  rows <- which(weights != 0)
  if (!length(rows)) fail("The survey design has no rows. Check the condition of subset().")
  data <- design$variables[rows, , drop = FALSE]
  added <- list()
  # The user's own column where there is one, or it would count as a feature or covariate.
  add <- function(role, values, candidates, same) {
    own <- Find(function(name) name %in% names(data) && same(data[[name]]), candidates)
    arguments[[role]] <<- own %||% paste0("(", role, ")")
    if (is.null(own)) added[[arguments[[role]]]] <<- values
  }
  same_weights <- function(x) is.numeric(x) && isTRUE(all.equal(as.vector(x), weights[rows], tolerance = 1e-14))
  add("weights", weights[rows], c(names(design$allprob), if (replicated) names(data)), same_weights)
  if (replicated) {
    if (!is.null(arguments$lonely_psu)) fail("Replicate weights hold the whole design. Leave out `lonely_psu`.")
    parts <- replicate_parts(design, weights)
  } else {
    stratum <- first_seen(design$strata[[1]][rows])
    within_strata <- function(x) first_seen(first_seen(x) * as.double(max(stratum)) + stratum)
    unit <- within_strata(design$cluster[[1]][rows])
    if (max(stratum) > 1) {
      same_strata <- function(x) identical(first_seen(x), stratum)
      add("strata", as.character(design$strata[[1]][rows]), names(design$strata)[1], same_strata)
    }
    if (anyDuplicated(unit)) {
      add("cluster", unit, names(design$cluster)[1], function(x) identical(within_strata(x), unit))
    }
    arguments$lonely_psu <- lonely_rule(arguments$lonely_psu)
    parts <- stage_parts(design)
    all_units <- all(design$fpc$sampsize[rows, 1] == tabulate(stratum[!duplicated(unit)])[stratum])
    plain <- is.null(parts$calibration) && !any(parts$stages[[1]]$fraction > 0)
    if (plain && all_units && is.null(arguments$where)) parts <- NULL
  }
  if (!is.null(parts)) arguments$r_design <- c(parts, list(rows = data.frame(row = rows - 1)))
  unused <- if (replicated) replicate_columns(design)
  as_passed <- function(table) {
    if (nrow(table) == length(weights)) table <- table[rows, , drop = FALSE]
    table[unused] <- NULL
    if (nrow(table) == length(rows)) table[names(added)] <- added
    table
  }
  arguments$data <- as_passed(design$variables)
  if (!is.null(arguments$completions)) {
    arguments$completions <- completed_tables(lapply(arguments$completions, as_passed), arguments$data)
  }
  arguments
}

first_seen <- function(x) match(x, unique(x))

lonely_rule <- function(given) {
  rule <- given %||% getOption("survey.lonely.psu", "fail")
  if (isTRUE(getOption("survey.adjust.domain.lonely")) && any(rule %in% c("adjust", "average"))) {
    warn("The option survey.adjust.domain.lonely is not used. Units outside a group count in its variance as zeros.")
  }
  if (!identical(rule, "fail")) rule
}

replicate_parts <- function(design, weights) {
  factors <- as.matrix(design$repweights)
  if (design$combined.weights) {
    if (any(factors[weights == 0, ] != 0)) fail("Some rows have a replicate weight but a weight of 0. Check `weights`.")
    factors <- factors / ifelse(weights == 0, 1, weights)
  }
  type <- if (grepl("bootstrap", design$type)) "bootstrap" else design$type
  parts <- list(
    replicates = as.data.frame(unname(factors)), scales = rep_len(design$scale * design$rscales, ncol(factors)),
    type = type, mse = isTRUE(design$mse)
  )
  if (!is.null(attr(design$degf, "set-by-user"))) parts$df <- round(as.vector(design$degf))
  parts
}

stage_parts <- function(design) {
  sizes <- design$fpc
  later_count <- !is.null(sizes$popsize) && !isTRUE(getOption("survey.ultimate.cluster"))
  stages <- lapply(seq_len(if (later_count) ncol(design$cluster) else 1), function(at) {
    n_sampled <- as.vector(sizes$sampsize[, at])
    data.frame(
      stratum = first_seen(design$strata[[at]]), unit = first_seen(design$cluster[[at]]), n_sampled = n_sampled,
      fraction = if (is.null(sizes$popsize)) 0 else n_sampled / as.vector(sizes$popsize[, at])
    )
  })
  parts <- list(stages = stages, columns = as.list(stage_columns(design)))
  if (!is.null(design$postStrata)) parts$calibration <- calibration_parts(design$postStrata)
  parts
}

# survey takes the variance of residuals. Each calibration replaces u by u - a b'u, and each sweep of a raking does so
# once for every margin. All in turn have that form too.
calibration_parts <- function(calibrations) {
  steps <- list()
  order <- integer()
  for (each in calibrations) {
    raked <- inherits(each, "raking")
    new <- if (raked) lapply(unclass(each), margin_step) else list(calibration_step(each))
    order <- c(order, rep(length(steps) + seq_along(new), if (raked) 10 else 1))
    steps <- c(steps, new)
  }
  a <- do.call(cbind, lapply(steps, `[[`, "a"))
  b <- do.call(cbind, lapply(steps, `[[`, "b"))
  step_of <- rep(seq_along(steps), vapply(steps, function(step) ncol(step$a), integer(1)))
  products <- crossprod(b, a)
  mixture <- 0 * products
  for (step in order) {
    own <- step_of == step
    mixture[own, ] <- mixture[own, ] + (diag(ncol(a)) - products %*% mixture)[own, ]
  }
  list(a = as.data.frame(unname(a)), b = as.data.frame(unname(tcrossprod(b, mixture))))
}

calibration_step <- function(calibration) {
  if (!inherits(calibration, "greg_calibration")) return(margin_step(calibration, attr(calibration, "oldweights")))
  if (calibration$stage != 0 || !inherits(calibration$qr, "qr")) {
    fail(
      "Standard errors for a calibration within clusters, or with sparse = TRUE, are not supported. Calibrate the ",
      "design's replicate weights instead: as.svrepdesign(), then calibrate()."
    )
  }
  basis <- qr.Q(calibration$qr)[, seq_len(calibration$qr$rank), drop = FALSE]
  list(a = basis * as.vector(calibration$w), b = basis * inverse(as.vector(calibration$w)))
}

# The residual is from the cell's mean of u / weight, under the `earlier` weights.
margin_step <- function(cells, earlier = NULL) {
  weights <- as.vector(attr(cells, "weights"))
  earlier <- as.vector(earlier %||% rep(1, length(weights)))
  codes <- first_seen(as.vector(cells))
  in_cell <- outer(codes, seq_len(max(codes)), "==")
  list(a = in_cell * weights, b = in_cell * earlier * inverse(weights * rowsum(earlier, codes)[codes]))
}

inverse <- function(x) ifelse(x == 0, 0, 1 / x)

# The columns that only the variance needs would otherwise count as features or covariates.
stage_columns <- function(design) {
  sizes <- design$fpc
  found <- if (!is.null(design$postStrata)) names(design$allprob)
  if (!is.null(sizes$popsize)) {
    held <- cbind(sizes$popsize, sizes$sampsize / sizes$popsize)
    found <- c(found, names(design$cluster)[-1], columns_holding(design$variables, held))
  }
  intersect(found, names(design$variables))
}

# A calibration changes their values, and keeps their names.
replicate_columns <- function(design) {
  held <- as.matrix(design$repweights)
  named <- grep("^[VX]?[0-9]+$", colnames(held), value = TRUE, invert = TRUE)
  union(columns_holding(design$variables, held), intersect(named, names(design$variables)))
}

# By value, since subset() replaces the call that named them.
columns_holding <- function(data, held) {
  sums <- colSums(held)
  is_held <- function(x) {
    if (!is.numeric(x) || anyNA(x)) return(FALSE)
    x <- as.double(x)
    near <- which(abs(sums - sum(x)) <= 1e-9 * abs(sums))
    !is.null(Find(function(at) isTRUE(all.equal(x, as.double(held[, at]), tolerance = 1e-9)), near))
  }
  names(data)[vapply(data, is_held, logical(1))]
}
