# A fitted R model, which Python calls back to score rows: as they are, imputed, or with trial values in their holes.

# The audit's `arguments` without the model, and the `r_model` that takes its place.
model_job <- function(arguments, env) {
  model <- arguments$model
  like <- if (is.data.frame(arguments$data)) arguments$data
  columns <- model_columns(model, like)
  if (is.null(arguments$features) && !length(columns$read)) {
    fail("The model does not list its columns. Name them in `features`.")
  }
  fitted <- model
  if (inherits(model, "coxph")) {
    arguments <- with_cox(arguments)
    model <- arguments$model
  }
  idle <- lapply(stats::setNames(nm = columns$idle), stand_in, fitted, like)
  arguments$features <- arguments$features %||% c(columns$read, heeded(model, columns, idle, like))
  meaning <- if (!is.function(model) && !is.null(arguments$outcome)) meaning_of(model, arguments, env)
  arguments$positive <- arguments$positive %||% meaning$event
  if (isTRUE(arguments$lower_is_positive) && (length(meaning$classes) || is_binomial(model))) {
    # The user speaks of the number that predict() gives, so it is not turned round as well.
    arguments$threshold <- arguments$threshold %||% 0.5
    meaning$classes <- NULL
  }
  # At a horizon the classes are 0 and 1, whatever the event is called.
  meaning$positive <- if (is.null(arguments$time)) arguments$positive else "1"
  arguments$model <- NULL
  r_model <- list(name = paste("R", class(fitted)[1]), score = scorer(model, like, idle, meaning))
  list(arguments = arguments, r_model = r_model)
}

# A model from another package, checked and made ready to score.
prepared <- function(model, data, env) {
  # One that readRDS() restored has no predict() method until its package is loaded.
  makers <- c(ranger = "ranger", glmnet = "glmnet", cv.glmnet = "glmnet", model_fit = "parsnip", workflow = "workflows")
  for (name in makers[intersect(class(model), names(makers))]) need_package(name)
  check_not_other_survival(model, env)
  # These are found once, in the whole data: the rows that are scored later may lack a level.
  if (is_glmnet(model)) model$fairmiss_terms <- glmnet_terms(model, data)
  model
}

# How the model's output relates to the outcome. Nothing needs saying for a numeric outcome on its own scale.
meaning_of <- function(model, arguments, env) {
  response <- response_of(model, env)
  # As Python reads it, with its labels and without its missing codes. The audit repeats any warning.
  reading <- arguments[c("data", "db", "query", "na", "encoding", "skip", "names")]
  read <- function(name) frame_from_python(suppressWarnings(python_job("read", c(reading, list(columns = name)))))
  table <- read(arguments$outcome)
  name <- names(table)[1]
  outcome <- table[[1]]
  positive <- arguments$positive
  censored <- !is.null(arguments$time) && !is.null(arguments$horizon)
  if (censored) {
    outcome <- plain_cases(outcome, read(arguments$time)[[1]], arguments$horizon, positive)
    positive <- 1
  }
  if (is.null(positive) && is.numeric(outcome) && length(unique(outcome[!is.na(outcome)])) > 2) {
    return(check_scale(model, response, name))
  }
  rows <- if (is.data.frame(arguments$data) && is.null(arguments$query)) arguments$data else table
  formula_env <- environment(model_formula(model) %||% list()) %||% env
  values <- or_null(suppressWarnings(eval(response %||% as.name(name), rows, formula_env)))
  recoding <- recoding_of(values, outcome, positive)
  directed <- !is.null(arguments$lower_is_positive)
  if (is.null(recoding) && transforms(response, name) && !directed) {
    fail(
      "The model predicts ", deparse1(response), ", which in these data does not tell the outcome's positive class ",
      "from the others. Check `positive`, or add that as a column and audit it."
    )
  }
  classes <- score_classes(model, values, recoding, outcome)
  own_event <- is_binomial(model) && length(classes) && (mentions(response, name) || length(fitted_levels(model)))
  event <- if (!censored && own_event && classes[2] %in% outcome) classes[2]
  list(recoding = recoding, classes = classes, event = event, undirected = is.null(classes) && !directed)
}

# Predictions of log(y) would be compared with y.
check_scale <- function(model, response, outcome) {
  step <- outcome_step(model, outcome)
  if (is.null(step) && !transforms(response, outcome)) return(NULL)
  fail(
    "The model predicts ", if (is.null(step)) deparse1(response) else paste(outcome, "after", class(step)[1]),
    ", not the outcome. Add that as a column and audit it, or pass a function that predicts on the outcome's scale."
  )
}

# The idle columns that change the predictions: some packages fit to a column although the formula takes it away, and
# a recipe's step may read one that is no predictor.
heeded <- function(model, columns, idle, data) {
  if (!length(idle) || is.null(data)) return(NULL)
  rows <- utils::head(data[stats::complete.cases(data[intersect(names(data), unlist(columns))]), , drop = FALSE], 1e5)
  rows <- with_idle(rows, idle[setdiff(names(idle), names(rows))])
  # A change in the probabilities need not change a class.
  output <- function(rows) {
    tried <- function(probabilities) or_null(suppressWarnings(keeping_random_state(scores(model, rows, probabilities))))
    tried(TRUE) %||% tried(FALSE)
  }
  actual <- output(rows)
  changed_by <- function(names) !isTRUE(all.equal(actual, output(with_idle(rows, idle[names]))))
  if (is.null(actual) || !changed_by(names(idle))) return(NULL)
  alone <- Filter(changed_by, names(idle))
  if (changed_by(setdiff(names(idle), alone))) names(idle) else alone
}

with_idle <- function(rows, idle) {
  for (name in names(idle)) rows[[name]] <- rep(idle[[name]], nrow(rows))
  rows
}

scorer <- function(model, like, idle, meaning) {
  function(request) {
    newdata <- frame_from_python(request$features, like)
    newdata <- with_idle(newdata, idle[setdiff(names(idle), names(newdata))])
    tryCatch(
      list(value = frame_to_python(in_outcome_classes(scores(model, newdata, request$probabilities), meaning))),
      fairmiss_error = function(e) list(error = conditionMessage(e)),
      error = function(e) list(error = paste("The model's predict failed in R:", conditionMessage(e)))
    )
  }
}

# One column of predictions, or one column of probabilities for each class.
scores <- function(model, newdata, probabilities) {
  # Some models break ties at random. The caller's random state is put back afterwards.
  set.seed(1, "Mersenne-Twister", "Inversion", "Rejection")
  predict <- if (is_glmnet(model)) predict_glmnet else stats::predict
  predicted <- function(...) {
    output <- if (is.function(model)) model(newdata) else predict(model, newdata, ...)
    if (is.list(output) && !is.data.frame(output)) {
      output <- output$predictions %||% (if (probabilities) output$posterior) %||% output$class
    }
    if (NROW(output) != nrow(newdata)) stop("it gave ", NROW(output), " predictions for ", nrow(newdata), " rows")
    if (NCOL(output) > 1) {
      # A forest of numbered classes has them in the order in which it met them.
      if (inherits(model, "ranger")) colnames(output) <- colnames(output) %||% model$forest$class.values
      output <- as.data.frame(output, optional = TRUE)
      return(stats::setNames(output, sub("^\\.pred_", "", names(output))))
    }
    plain_frame(list(prediction = if (is.data.frame(output)) output[[1]] else output), nrow(newdata))
  }
  # These predict on the scale of the link unless told.
  has_link <- !is.null(or_null(stats::family(model)$link))
  output <- if (has_link) predicted(type = "response") else predicted()
  if (!probabilities || is.numeric(output[[1]])) return(output)
  classes <- levels(output[[1]])
  output <- predicted(type = "prob")
  if (!is.numeric(output[[1]])) stop("it gives classes, so leave out `threshold`")
  if (length(classes) == 2 && ncol(output) == 1) both_probabilities(output[[1]], classes) else output
}

both_probabilities <- function(second, classes) {
  plain_frame(stats::setNames(list(1 - as.double(second), as.double(second)), classes), length(second))
}

in_outcome_classes <- function(output, meaning) {
  first <- output[[1]]
  if (ncol(output) > 1) {
    names(output) <- recoded(names(output), meaning$recoding)
  } else if (is.numeric(first) && length(meaning$classes)) {
    output <- both_probabilities(first, meaning$classes)
  } else if (!is.numeric(first) || isTRUE(meaning$undirected)) {
    # Numbers can be classes too.
    if (is.numeric(first) && !all(class_key(first) %in% c(names(meaning$recoding), NA))) {
      fail(
        "The model gives one score, and does not say which of the outcome's classes a high one stands for. Name the ",
        "`positive` class, and give lower_is_positive = FALSE if a high score predicts it, or TRUE if a low one does."
      )
    }
    if (length(meaning$recoding)) output[[1]] <- recoded(first, meaning$recoding)
  }
  # Python gives a tie to the last class.
  if (ncol(output) == 2 && names(output)[1] %in% meaning$positive) output[2:1] else output
}
