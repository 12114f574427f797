# glmnet is fitted to a matrix and keeps no formula, so the matrix is made again from the names of its columns.

is_glmnet <- function(model) inherits(model, c("glmnet", "cv.glmnet"))

glmnet_path <- function(model) if (inherits(model, "cv.glmnet")) model$glmnet.fit else model

# For each column of the matrix that has a coefficient, what it is the product of. A hole in another costs no row.
# A cv.glmnet is taken at lambda.1se, as predict() takes it.
glmnet_terms <- function(model, data) {
  if (!inherits(model, "cv.glmnet") && length(model$lambda) != 1) {
    fail(
      "This glmnet is a path of ", length(model$lambda), " models. Fit it with one `lambda`, or pass the result of ",
      "cv.glmnet()."
    )
  }
  if (isTRUE(glmnet_path(model)$offset) || inherits(glmnet_path(model), "mrelnet")) {
    fail("For a glmnet with an offset or several responses, pass a function that predicts, and name its `features`.")
  }
  coefficients <- stats::coef(model)
  # A multinomial model has some for each class.
  sizes <- Reduce(`+`, lapply(c(coefficients), function(each) abs(as.matrix(each)[-1, 1, drop = FALSE])))
  if (all(sizes == 0)) fail("At its lambda this glmnet has no coefficients, so it predicts the same for everyone.")
  lapply(stats::setNames(nm = rownames(sizes)[sizes > 0]), matrix_term, data)
}

# model.matrix() names a level's column by joining the two names, and a product with a colon.
matrix_term <- function(name, data) {
  readings <- function(part) {
    if (is.null(data) || part %in% names(data)) return(list(list(column = part)))
    unlist(recursive = FALSE, lapply(names(data), function(column) {
      values <- data[[column]]
      quoted <- deparse(as.name(column), backtick = TRUE)
      if (is.numeric(values)) return(if (part == quoted) list(list(column = column)))
      if (!startsWith(part, quoted)) return(NULL)
      level <- substring(part, nchar(quoted) + 1)
      known <- if (is.logical(values)) c("FALSE", "TRUE") else levels(values) %||% as.character(unique(values))
      if (level %in% known) list(list(column = column, level = level))
    }))
  }
  whole <- readings(name)
  parts <- if (length(whole)) list(whole) else lapply(strsplit(name, ":", fixed = TRUE)[[1]], readings)
  if (any(lengths(parts) != 1)) {
    fail(
      "The glmnet's column '", name, "' is not one column of the data, or one of its levels. Add it to the data, or ",
      "pass a function that predicts, and name its `features`."
    )
  }
  lapply(parts, `[[`, 1)
}

predict_glmnet <- function(model, newdata, ...) {
  beta <- glmnet_path(model)$beta
  names <- rownames(c(beta)[[1]])
  x <- matrix(0, nrow(newdata), length(names), dimnames = list(NULL, names))
  factor_of <- function(part) {
    values <- newdata[[part$column]]
    if (!is.null(part$level)) return(as.character(values) == part$level)
    if (!is.numeric(values) && !is.logical(values)) stop("its column '", part$column, "' does not hold numbers")
    as.double(values)
  }
  for (name in names(model$fairmiss_terms)) x[, name] <- Reduce(`*`, lapply(model$fairmiss_terms[[name]], factor_of))
  output <- stats::predict(model, x, type = "response")
  if (is.list(beta)) matrix(output, nrow(x), dimnames = list(NULL, names(beta))) else as.vector(output)
}
