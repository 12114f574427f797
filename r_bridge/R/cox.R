# A coxph model's risk of the event by the horizon h, as survfit() gives it:
#
#   1 - S(h | x) = 1 - exp(-H(h) exp(lp)),   lp = (x - means)'b + offset
#
# H is the cumulative baseline hazard of the row's stratum: Breslow's, or Efron's if the model broke ties so. It is
# computed once, because Python asks for the risks of many rows with trial values.

# The model as a function of rows that gives both classes' probabilities.
with_cox <- function(arguments) {
  model <- arguments$model
  if (!is.null(arguments$outcome) && is.null(arguments$time)) {
    fail("With a Cox model, give the outcome as ~Surv(time, status), or name its `time` column too.")
  }
  risk <- cox_risk(model, arguments$horizon)
  arguments$model <- function(rows) both_probabilities(risk(rows), c("0", "1"))
  if (is.null(arguments$outcome)) arguments$horizon <- NULL
  arguments
}

cox_risk <- function(model, horizon) {
  fitted_to <- cox_rows(model)
  follow_up <- tapply(fitted_to$y[, "time"], fitted_to$stratum, max)
  refuse_horizon <- function(last, whose) {
    fail(
      "The horizon is ", horizon, ", but ", whose, " follow-up ends at ", format(last), ", so it gives no risk there. ",
      "Choose an earlier horizon, in the model's unit of time."
    )
  }
  if (horizon > max(follow_up)) refuse_horizon(max(follow_up), "the model's")
  log_hazard <- vapply(split(fitted_to, fitted_to$stratum), log_baseline_hazard, 0, horizon, model$method)
  function(rows) {
    frame <- cox_frame(model, rows)
    label <- cox_stratum(model, frame)
    stratum <- match(label, names(log_hazard))
    if (any(is.na(stratum) & !is.na(label))) fail(new_stratum)
    last <- min(follow_up[stratum], Inf, na.rm = TRUE)
    if (horizon > last) refuse_horizon(last, "in one of these rows' strata the model's")
    unname(-expm1(-exp(log_hazard[stratum] + cox_predictor(model, frame))))
  }
}

refuse_cox <- function(what) {
  fail(
    "A Cox model ", what, " is not supported. Pass a function that gives each row's risk by the horizon, ",
    "and name its `features`."
  )
}

# Their predict() gives a time, a relative rate or a curve, and none of these is a risk.
check_not_other_survival <- function(model, env) {
  if (is.function(model) || inherits(model, "coxph")) return()
  fitted_to_surv <- "Surv" %in% all.names(or_null(response_of(model, env))) || inherits(or_null(model[["y"]]), "Surv")
  if (fitted_to_surv || inherits(model, "survreg") || inherits(glmnet_path(model), "coxnet")) {
    fail(
      "Of survival models, only a coxph is scored as it is. For this ", class(model)[1], ", pass a function that ",
      "gives each row's risk by the horizon, and name its `features`."
    )
  }
}

time_varying <- "with time-varying terms or (start, stop] times"
new_stratum <- "Some rows are in a stratum that the model was not fitted to. Leave them out."

check_cox <- function(model, arguments) {
  need_package("survival")
  kind <- class(model)[1]
  if (inherits(model, "coxphms")) refuse_cox("of several states")
  if (!kind %in% c("coxph", "coxph.penal", "coxph.null", "svycoxph")) refuse_cox(paste("of class", kind))
  if (length(attr(stats::terms(model), "specials")$tt) || NCOL(model[["y"]]) == 3) refuse_cox(time_varying)
  if (any(grepl("^(survival::)?frailty[.a-z]*\\(", names(model$pterms)))) refuse_cox("with a frailty")
  horizon <- arguments$horizon
  if (!is.numeric(horizon) || length(horizon) != 1 || !isTRUE(horizon > 0)) {
    fail("A Cox model needs a `horizon`: one positive time, by which it predicts the event.")
  }
  if (isTRUE(arguments$lower_is_positive)) fail("A Cox model's score is the event's risk. Leave out `lower_is_positive`.")
}

# The response, weight, stratum and linear predictor of each row that the model was fitted to. A fit keeps all but
# its strata and offsets, so most need no data.
cox_rows <- function(model) {
  terms <- stats::terms(model)
  rows <- data.frame(lp = unname(model$linear.predictors), weight = model$weights %||% 1, stratum = "all")
  y <- model[["y"]]
  if (!is.null(model$strata)) rows$stratum <- unpadded(model$strata)
  lacks_strata <- length(attr(terms, "specials")$strata) && is.null(model$strata)
  if (is.null(y) || lacks_strata || length(attr(terms, "offset"))) {
    frame <- or_null(stats::model.frame(model))
    lp <- if (NROW(frame) == nrow(rows)) cox_predictor(model, frame)
    if (is.null(lp) || !isTRUE(diff(range(lp - rows$lp)) < 1e-6)) {
      fail("The data that the Cox model was fitted to are gone, or have changed. Fit it with model = TRUE.")
    }
    rows$lp <- lp
    rows$stratum <- cox_stratum(model, frame)
    y <- y %||% survival::aeqSurv(stats::model.response(frame))
  }
  if (attr(y, "type") != "right") refuse_cox(time_varying)
  rows$y <- y
  rows
}

log_baseline_hazard <- function(rows, horizon, ties) {
  time <- rows$y[, "time"]
  event <- rows$y[, "status"] == 1
  risk <- rows$weight * exp(rows$lp)
  times <- sort(unique(time))
  sums <- rowsum(cbind(risk, tied_risk = risk * event, weight = rows$weight * event, n = event), match(time, times))
  at_risk <- rev(cumsum(rev(sums[, "risk"])))
  # One term for each event. Efron's takes the k-th of n tied events to have seen (k - 1) / n of their risk leave.
  n <- sums[, "n"] * (times <= horizon)
  at <- rep(seq_along(n), n)
  left <- if (ties == "efron") (sequence(n) - 1) / n[at] else 0
  log(sum(sums[at, "weight"] / n[at] / (at_risk[at] - left * sums[at, "tied_risk"])))
}

strata_terms <- function(model) survival::untangle.specials(stats::terms(model), "strata")$vars

# strata() pads its labels to the longest among the rows at hand.
unpadded <- function(labels) gsub(" +(,|$)", "\\1", as.character(labels))

cox_frame <- function(model, rows) {
  terms <- stats::delete.response(stats::terms(model))
  environment(terms) <- with_survival(environment(terms))
  levels <- model$xlevels
  strata <- strata_terms(model)
  frame <- stats::model.frame(terms, rows, na.action = stats::na.pass, xlev = levels[setdiff(names(levels), strata)])
  for (name in strata) {
    label <- unpadded(frame[[name]])
    frame[[name]] <- factor(label, unpadded(levels[[name]]))
    if (any(is.na(frame[[name]]) & !is.na(label))) fail(new_stratum)
  }
  # A factor where the model had numbers could otherwise give a matrix of the right size.
  stats::.checkMFClasses(attr(terms, "dataClasses"), frame)
  frame
}

cox_stratum <- function(model, frame) {
  strata <- strata_terms(model)
  if (!length(strata)) return(rep("all", nrow(frame)))
  unpadded(survival::strata(frame[strata], shortlabel = TRUE))
}

cox_predictor <- function(model, frame) {
  offset <- stats::model.offset(frame) %||% numeric(nrow(frame))
  coefficients <- model$coefficients
  if (!length(coefficients)) return(offset)
  coefficients[is.na(coefficients)] <- 0
  # With strata, survival's model.matrix() forgets the fit's contrasts.
  for (name in names(model$contrasts)) attr(frame[[name]], "contrasts") <- model$contrasts[[name]]
  as.vector(stats::model.matrix(model, frame) %*% coefficients) - sum(model$means * coefficients) + offset
}
