fm_audit <- function(data, outcome = NULL, group = NULL, prediction = NULL, threshold = NULL, model = NULL,
                     learner = NULL, imputer = NULL, features = NULL, covariates = NULL, positive = NULL,
                     reference = NULL, cuts = NULL, estimators = NULL, propensity = NULL, imputations = 20,
                     engine = "mice", completions = NULL, weights = NULL, strata = NULL, cluster = NULL,
                     tolerance = NULL, conf_level = 0.95, outcome_range = NULL, pseudo_dimension = NULL,
                     total_variation = 0, rehearse = FALSE, seed = 0, where = NULL, query = NULL, na = NULL,
                     db = NULL, lower_is_positive = NULL, keep_levels = NULL, min_cell = 5, encoding = NULL,
                     skip = NULL, names = NULL, predicted_positive = NULL, group_probabilities = NULL, count = NULL,
                     min_ratio = 0.8, unseen_rate = NULL, baseline = NULL, time = NULL, horizon = NULL,
                     tolerances = NULL, follow_up = NULL, id = NULL, cost = NULL, by = NULL, label = NULL,
                     fail_on = NULL, criterion = NULL, subcluster = NULL, fpc = NULL, lonely_psu = NULL,
                     replicate_weights = NULL, replicate_type = NULL, fay_rho = NULL, replicate_scale = NULL,
                     replicate_mse = NULL, replicate_df = NULL) {
  arguments <- given()
  if (!is.null(label)) arguments$label <- paste(label, collapse = " ")
  as_gated_result(run_audit(arguments, substitute(outcome), parent.frame()))
}

fm_follow_up <- function(data, outcome = NULL, group = NULL, prediction = NULL, ..., budget = NULL, metric = NULL,
                         level = NULL) {
  supplied <- c(given(), list(...), planning = TRUE)
  if (!all(nzchar(names(supplied)))) fail("Name every argument after `prediction`.")
  arguments <- lapply(formals(fm_audit)[-1], eval)
  arguments[names(supplied)] <- supplied
  frame_from_python(run_audit(arguments, substitute(outcome), parent.frame()))
}

run_audit <- function(arguments, outcome_call, caller) {
  force(caller)
  own <- arguments
  data <- arguments$data <- collected(arguments$data)
  model <- arguments$model
  if (inherits(data, "mids")) {
    if (!is.null(arguments$completions)) fail("`data` is a mids, which has its own `completions`. Leave those out.")
    arguments[c("data", "completions")] <- list(data$data, data)
  }
  if (!is.null(arguments$completions)) arguments$completions <- completed_tables(arguments$completions, arguments$data)
  arguments$factors <- factor_levels(rows_in(arguments$data), arguments[c("group", "by")])
  in_r <- !is.null(model) && !inherits(model, "python.builtin.object")
  if (inherits(model, "coxph")) check_cox(model, arguments)
  if (in_r) arguments$model <- prepared(model, rows_in(arguments$data), caller)
  arguments <- with_surv(arguments, outcome_call)
  if (inherits(data, c("survey.design", "svyrep.design"))) arguments <- with_design(arguments)
  arguments$from_r <- rewritten(own, arguments)
  if (!in_r) return(python_job("audit", arguments))
  job <- model_job(arguments, caller)
  python_job("audit", job$arguments, as_is = job["r_model"])
}

# So that the report's call to repeat the audit has the user's own arguments, and not those made from them.
rewritten <- function(own, arguments) {
  made <- c(design_arguments, "outcome", "time", "completions")
  derived <- Filter(function(name) is.null(own[[name]]) && !is.null(arguments[[name]]), made)
  was_surv <- "time" %in% derived && !"outcome" %in% derived
  list(derived = as.list(derived), objects = as.list(if (was_surv) "outcome"))
}

# Results show groups and slices in their factors' order. Python finds a column whatever the case of its name.
factor_levels <- function(data, roles) {
  named <- names(data)[tolower(names(data)) %in% tolower(unlist(to_python(roles)))]
  factors <- Filter(function(name) is.factor(data[[name]]), named)
  lapply(factors, function(name) list(as_utf8(name), as.list(as_utf8(setdiff(levels(data[[name]]), NA)))))
}

completed_tables <- function(completions, data) {
  if (inherits(completions, "mids")) {
    need_package("mice")
    completions <- lapply(seq_len(completions$m), function(i) mice::complete(completions, i))
  }
  if (is.data.frame(completions)) fail("`completions` is a mids or a list of data frames, not one data frame.")
  lapply(unname(unclass(completions)), function(table) {
    # Weights, strata and ids are often kept out of an imputation.
    if (is.data.frame(table) && is.data.frame(data) && nrow(table) == nrow(data)) {
      for (name in setdiff(names(data), names(table))) table[[name]] <- data[[name]]
    }
    table
  })
}

need_package <- function(name) {
  if (!keeping_random_state(requireNamespace(name, quietly = TRUE))) {
    fail("This needs the R package ", name, ". Run install.packages(\"", name, "\").")
  }
}
