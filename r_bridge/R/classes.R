# Which of the outcome's classes a fitted model's output speaks of.

is_binomial <- function(model) {
  family <- or_null(stats::family(if (is_glmnet(model)) glmnet_path(model) else model))
  isTRUE((if (is.list(family)) family$family else unname(family)) %in% c("binomial", "quasibinomial"))
}

# As text, with TRUE and 1 alike, and a labelled value by its code.
class_key <- function(x) {
  text <- as.character(if (is.factor(x)) x else as.vector(unclass(x)))
  ifelse(text == "TRUE", "1", ifelse(text == "FALSE", "0", text))
}

# The outcome's class for each value of the model's response, learnt by computing the response on the audited rows.
# NULL unless the response tells the positive classes from every other.
recoding_of <- function(values, outcome, positive) {
  if (NCOL(values) == 2 && is.numeric(values)) values <- values[, 1] / rowSums(values) # successes and failures
  if (!is.atomic(values) || length(values) != length(outcome)) return(NULL)
  known <- !is.na(outcome)
  sides <- lapply(split(as.character(outcome[known]), class_key(values)[known]), unique)
  if (!length(sides) || anyDuplicated(unlist(sides))) return(NULL)
  alone <- class_key(unlist(sides[lengths(sides) == 1]))
  together <- vapply(sides, function(side) setequal(class_key(side), class_key(positive)), logical(1))
  told_apart <- all(lengths(sides) == 1) || any(together) || all(class_key(positive %||% sides[["1"]] %||% NA) %in% alone)
  if (told_apart) vapply(sides, `[`, "", 1)
}

recoded <- function(classes, recoding) {
  found <- match(class_key(classes), names(recoding))
  ifelse(is.na(found), as.character(classes), unname(recoding)[found])
}

# The levels of the factor that a model of one probability was fitted to. The probability is the second's.
fitted_levels <- function(model) {
  if (inherits(model, "nnet")) return(if (length(model$lev) == 2) model$lev)
  if (is_glmnet(model)) return(if (is_binomial(model)) glmnet_path(model)$classnames)
  fitted_to <- if (is_binomial(model)) or_null(stats::model.frame(model)[[1]])
  if (!is.factor(fitted_to)) return(NULL)
  if (nlevels(fitted_to) != 2) fail("The model's response has ", nlevels(fitted_to), " levels. Fit it to two.")
  levels(fitted_to)
}

# The classes that a low and a high score stand for. NULL where that cannot be known.
score_classes <- function(model, values, recoding, outcome) {
  zero_one <- function(x) all(class_key(x) %in% c("0", "1", NA))
  levels <- fitted_levels(model)
  if (is.null(levels)) {
    # Its levels may have had another order when the model was fitted.
    if (is.factor(values) || is.character(values) || !zero_one(names(recoding))) return(NULL)
    if (!is_binomial(model) && !zero_one(values)) return(NULL)
    levels <- c("0", "1")
  }
  # Nothing else ties 0 and 1 to classes with other names.
  if (zero_one(levels) && !all(class_key(levels) %in% names(recoding)) && !zero_one(outcome)) return(NULL)
  classes <- recoded(levels, recoding)
  if (!anyDuplicated(class_key(classes))) classes
}
