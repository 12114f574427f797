# What a fitted model says of its response and its features.

or_null <- function(code) tryCatch(code, error = function(e) NULL)

# ranger, glmnet and tidymodels have no formula() method.
model_formula <- function(model) {
  if (is.function(model) || inherits(model, "ranger") || is_glmnet(model)) return(NULL)
  if (inherits(model, "model_fit")) return(model$preproc$terms %||% model_formula(model$fit))
  if (inherits(model, "workflow")) {
    blueprint <- model$pre$mold$blueprint
    formula <- blueprint$formula
    if (!is.null(formula)) formula[[3]] <- blueprint$terms$predictors[[2]] # with its dot expanded
    return(formula)
  }
  or_null(stats::formula(model))
}

# `env` is where the user called from.
response_of <- function(model, env) {
  if (inherits(model, "ranger")) return(ranger_response(model, env))
  if (is_glmnet(model)) return(model$call[["y"]])
  formula <- model_formula(model)
  if (inherits(model, "workflow")) formula <- model$fit$actions$model[["formula"]] %||% formula
  if (length(formula) == 3) formula[[2]]
}

# ranger keeps only its call, in which the formula may be the name of a variable.
ranger_response <- function(model, env) {
  call <- or_null(match.call(getExportedValue("ranger", "ranger"), model$call))
  if (!is.null(call) && is.null(call[["formula"]])) return(call[["y"]])
  response <- or_null(stats::as.formula(eval(call[["formula"]], env))[[2]])
  if (identical(all.vars(response)[1], model$dependent.variable.name)) return(response)
  if (model$treetype == "Regression") {
    fail(
      "ranger did not keep this model's formula, so the scale of its predictions is not known. Write the formula ",
      "in the call to ranger(), or pass a function that predicts on the outcome's scale."
    )
  }
}

mentions <- function(code, name) {
  if (is.call(code)) return(any(vapply(as.list(code)[-1], mentions, logical(1), name)))
  (is.name(code) || is.character(code)) && identical(as.character(code), name)
}

# Such as log(y), but not train$y.
transforms <- function(response, outcome) {
  if (!is.call(response) || !mentions(response, outcome)) return(FALSE)
  caller <- deparse1(response[[1]])
  if (caller %in% c("(", "I", "factor", "as.factor")) return(transforms(response[[2]], outcome))
  !caller %in% c("$", "[[", "[") || transforms(response[[2]], outcome)
}

# The first step of a workflow's recipe that changes the outcome's values.
outcome_step <- function(model, outcome) {
  steps <- if (inherits(model, "workflow")) model$pre$mold$blueprint$recipe$steps
  changes <- function(step) !grepl("^check_|^step_(naomit|impute_)", class(step)[1]) && outcome %in% tidy(step)$terms
  Find(changes, steps)
}

# `read` are the features. predict() also asks for the `idle` columns, such as the id of y ~ . - id.
model_columns <- function(model, data) {
  terms <- or_null(stats::delete.response(stats::terms(model_formula(model), data = data)))
  if (is.null(terms)) return(columns_without_formula(model, data))
  variables <- as.list(attr(terms, "variables"))[-1]
  factors <- attr(terms, "factors")
  used <- c(if (length(factors)) which(rowSums(factors) > 0), attr(terms, "offset"))
  # parsnip hands such an engine every variable that the formula names.
  if (inherits(model, "model_fit") && identical(model$preproc$options$indicators, "none")) used <- seq_along(variables)
  read <- unique(c(unlist(lapply(variables[used], all.vars)), or_null(all.vars(stats::getCall(model)$offset))))
  # Such as the k of poly(age, k).
  constant <- function(name) {
    value <- get0(name, environment(terms) %||% globalenv())
    is.data.frame(data) && !name %in% names(data) && is.atomic(value) && length(value) %in% seq_len(nrow(data) - 1)
  }
  named <- unlist(lapply(variables, all.vars))
  list(read = Filter(Negate(constant), read), idle = Filter(Negate(constant), setdiff(named, read)))
}

columns_without_formula <- function(model, data) {
  if (inherits(model, "workflow")) return(workflow_columns(model$pre$mold$blueprint, data))
  read <- if (inherits(model, "ranger")) {
    model$forest$independent.variable.names
  } else if (is_glmnet(model)) {
    unique(unlist(lapply(model$fairmiss_terms, function(term) lapply(term, `[[`, "column"))))
  } else if (inherits(model, "model_fit")) {
    model$preproc$x_var %||% model$preproc$x_names
  }
  list(read = read, idle = character())
}

# A recipe also asks for columns with another role, such as an id, and for those that its first steps remove.
workflow_columns <- function(blueprint, data) {
  steps <- blueprint$recipe$steps
  removing <- vapply(steps, function(step) inherits(step, "step_rm") && !step$skip, logical(1))
  removed <- unlist(lapply(steps[cumprod(removing) == 1], `[[`, "removals"))
  asked <- c(names(blueprint$ptypes$predictors), unlist(lapply(unname(blueprint$extra_role_ptypes), names)))
  # Only on a data frame can it be tried whether a step reads them.
  idle <- if (is.data.frame(data)) setdiff(asked, setdiff(names(blueprint$ptypes$predictors), removed))
  list(read = setdiff(asked, idle), idle = as.character(idle))
}

# Any value that predict() accepts, so that a hole in an idle column costs no row.
stand_in <- function(name, model, data) {
  levels <- or_null((if (inherits(model, "model_fit")) model$fit else model)$xlevels[[name]])
  if (length(levels)) return(factor(levels[1], levels))
  seen <- which(!is.na(data[[name]]))
  if (length(seen)) return(data[[name]][seen[1]])
  if (!inherits(model, "workflow")) return(0)
  blueprint <- model$pre$mold$blueprint
  types <- Find(function(types) name %in% names(types), c(blueprint$ptypes["predictors"], blueprint$extra_role_ptypes))
  types[[name]][NA_integer_] %||% 0
}
