# A Surv outcome as the two plain columns that Python takes: the event, 0 where censored, and its time.

# `code` is the outcome as the user wrote it.
with_surv <- function(arguments, code) {
  data <- rows_in(arguments$data)
  outcome <- arguments$outcome
  if (is.null(outcome) && is.null(arguments$time) && inherits(arguments$model, "coxph")) {
    outcome <- own_response(arguments$model, data)
  }
  found <- find_surv(outcome, data, code)
  if (is.null(found)) return(arguments)
  check_surv(found$surv, data, arguments)
  time <- unname(unclass(found$surv)[, "time"])
  event <- event_column(found$surv, arguments$positive)

  # What the outcome was made from foretells it, so it may stay only where the user gave it a role.
  free <- setdiff(names(data), columns_with_roles(arguments, data))
  own <- function(values) Find(function(name) is_copy(data[[name]], values), union(intersect(found$from, free), free))
  names <- list(outcome = own(event), time = own(time))
  spare <- setdiff(free, unlist(names))
  traced <- Filter(function(name) restates(data[[name]], time, event), setdiff(spare, found$from))
  if (length(traced)) message("Left out, because they restate the outcome or its time: ", toString(traced), ".")
  dropped <- c(intersect(spare, found$from), traced)
  check_not_needed(dropped, arguments)

  unused <- function(name) utils::tail(make.unique(c(setdiff(names(data), dropped), name)), 1)
  arguments$outcome <- names$outcome %||% unused(found$name %||% "event")
  arguments$time <- names$time %||% unused(paste(c(found$name, "time"), collapse = "_"))
  data[dropped] <- NULL
  data[[arguments$outcome]] <- event
  data[[arguments$time]] <- time
  if (is.data.frame(arguments$data)) arguments$data <- data else arguments$data$variables <- data
  arguments
}

# NULL for a file or a stored name.
rows_in <- function(data) {
  if (inherits(data, c("survey.design", "svyrep.design"))) data <- data$variables
  if (is.data.frame(data)) data
}

own_response <- function(model, data) {
  formula <- stats::formula(model)[-3]
  if (all(all.vars(formula) %in% names(data))) return(formula)
  warn(
    "The model's response, ", deparse1(formula[[2]]), ", was not found in a data frame, so only its decisions are ",
    "audited. For its errors, give `outcome`."
  )
  NULL
}

# The Surv, the columns that it is known to come `from`, and its `name` if it is a column. NULL for any other outcome.
find_surv <- function(outcome, data, code) {
  if (inherits(outcome, "Surv")) return(list(surv = outcome, from = if (is.call(code)) all.vars(code)))
  is_formula <- inherits(outcome, "formula")
  if (is_formula && length(outcome) == 3 && !identical(outcome[[3]], 1)) {
    fail("`outcome` is ", deparse1(outcome), ". Put 1 on its right side, and name the `group` or `covariates` apart.")
  }
  name <- if (!is_formula) outcome else if (is.name(outcome[[2]])) as.character(outcome[[2]])
  if (is.character(name) && length(name) == 1) {
    return(if (inherits(data[[name]], "Surv")) list(surv = data[[name]], from = name, name = name))
  }
  if (!is_formula || !"Surv" %in% all.names(outcome[[2]])) return(NULL)
  if (is.null(data)) fail(needs_frame)
  surv <- tryCatch(
    eval(outcome[[2]], data, with_survival(environment(outcome))),
    error = function(e) fail("The outcome ", deparse1(outcome[[2]]), " failed on these data: ", conditionMessage(e))
  )
  if (inherits(surv, "Surv")) list(surv = surv, from = all.vars(outcome[[2]]))
}

needs_frame <- "A Surv outcome needs a data frame or a survey design. For a file, name the columns `outcome` and `time`."

# So that a formula works although survival is not attached.
with_survival <- function(env) {
  need_package("survival")
  list2env(mget(c("Surv", "strata", "pspline", "ridge"), asNamespace("survival")), parent = env %||% globalenv())
}

check_surv <- function(surv, data, arguments) {
  type <- attr(surv, "type")
  if (!type %in% c("right", "mright")) {
    fail(
      "The outcome is a Surv of type '", type, "', but only right censoring is supported. Give Surv(time, event), ",
      "with one row for each person and time counted from the prediction."
    )
  }
  if (is.null(data)) fail(needs_frame)
  if (nrow(surv) != nrow(data)) fail("The Surv outcome has ", nrow(surv), " rows, and the data ", nrow(data), ".")
  if (!is.null(arguments$completions)) {
    fail("Multiple imputation takes no account of censoring. Pass the incomplete data, and no mids or `completions`.")
  }
  if (!is.null(arguments$time)) fail("A Surv outcome has its own time. Leave out `time`.")
  if (is.null(arguments$horizon)) fail("A Surv outcome needs a `horizon`: the time by which the event is predicted.")
}

event_column <- function(surv, positive) {
  status <- as.integer(unclass(surv)[, "status"])
  states <- attr(surv, "states")
  if (is.null(states)) {
    if (!all(class_key(positive) == "1")) fail("This Surv has one kind of event. Leave out `positive`.")
    return(status)
  }
  if ("0" %in% states) fail("An event is called 0, which means censored. Make it the status's first level, or rename it.")
  if (length(states) == 1 && is.null(positive)) return(status)
  if (!length(positive) || !all(positive %in% states)) {
    fail("Name the event that is predicted with `positive`. The Surv's events are ", toString(states), ".")
  }
  factor(status, c(0, seq_along(states)), c("0", states))
}

columns_with_roles <- function(arguments, data) {
  roles <- c(
    "group", "prediction", "baseline", "features", "covariates", "weights", "strata", "cluster", "count",
    "propensity", "group_probabilities"
  )
  named <- function(x) if (inherits(x, "formula")) all.vars(x) else if (is.character(x) || is.list(x)) unlist(x)
  model <- if (!inherits(arguments$model, "python.builtin.object")) arguments$model
  c(unlist(lapply(arguments[roles], named)), if (!is.null(model)) model_columns(model, data)$read)
}

is_plain <- function(column) is.atomic(column) && is.null(dim(column))

is_copy <- function(column, values) {
  if (is.factor(values)) return(is_plain(column) && identical(as.character(column), as.character(values)))
  is_plain(column) && (is.numeric(column) || is.logical(column)) && identical(as.double(column), as.double(values))
}

# A Surv does not record its sources, so they are also told by their values: the time in any unit, and any coding of
# the status. With ten rows to a value, or ten values of the time, neither happens by chance.
restates <- function(column, time, event) {
  if (inherits(column, "Surv")) return(TRUE)
  if (!is_plain(column)) return(FALSE)
  known <- !is.na(column) & !is.na(time) & !is.na(event)
  values <- as.vector(unclass(column))[known]
  time <- time[known]
  event <- event[known]
  n_values <- length(unique(values))
  if (length(unique(event)) > 1 && 10 * n_values <= length(values) && all(event == event[match(values, values)])) {
    return(TRUE)
  }
  is.numeric(values) && n_values >= 10 && length(unique(time)) > 1 && isTRUE(stats::cor(values, time) > 1 - 1e-9)
}

check_not_needed <- function(dropped, arguments) {
  for (name in c("where", "query")) {
    sql <- gsub("'[^']*'", "", if (is.character(arguments[[name]])) arguments[[name]] else "")
    used <- intersect(dropped, unlist(strsplit(sql, "[^[:alnum:]_.]+")))
    if (length(used)) {
      fail("`", name, "` uses ", used[1], ", which goes into the Surv outcome. Choose the rows with subset() instead.")
    }
  }
}

# 1 or 0 in the rows where a model's response is the same whether it means the event by the horizon or ever.
plain_cases <- function(status, time, horizon, positive) {
  event <- class_key(status) %in% class_key(positive %||% 1)
  late <- or_null(as.double(time) > horizon) %||% NA
  ifelse(!is.na(status) & event != late, as.integer(event), NA_integer_)
}
