# Values to and from Python. A column crosses as a plain array, and fairmiss_stats/reading/r_columns.py is the other end.

# Elsewhere a vector's names are incidental, as those of quantile() or fitted() are.
named_arguments <- c("coefficients", "cuts", "group_probabilities", "na", "tolerances")

to_python <- function(x, name = "") {
  if (is.null(x) || inherits(x, "python.builtin.object")) return(x)
  x <- collected(x)
  if (is.data.frame(x)) return(frame_to_python(x))
  if (inherits(x, "formula")) return(to_python(formula_columns(x, name), name))
  if (is.matrix(x)) return(lapply(seq_len(nrow(x)), function(row) as.list(unname(x[row, ]))))
  if (is.list(x) && !is.object(x)) {
    keys <- names(x) %||% rep(name, length(x))
    return(stats::setNames(Map(to_python, unname(x), keys), names(x)))
  }
  if (!is.atomic(x)) fail("`", name, "` cannot be an object of class '", class(x)[1], "'. See ?fairmiss.")
  if (name == "na") x <- x[!is.na(x)]
  if (name %in% c("outcome", "prediction", "weights") && length(x) > 1) {
    fail("`", name, "` is the name of a column, not its values. Add them to the data.")
  }
  if (anyNA(x)) fail("`", name, "` holds NA. Give it a value, or leave it out.")
  keys <- if (name %in% named_arguments) names(x)
  x <- if (is.factor(x) || inherits(x, "Date")) as.character(x) else as.vector(unclass(x))
  if (is.null(keys)) return(if (length(x) == 1) x else as.list(x))
  if (!all(nzchar(keys))) fail("Name every element of `", name, "`, or none.")
  lapply(split(x, factor(keys, unique(keys))), to_python)
}

# A lazy table of dbplyr's is fetched once, since a database may give its rows in another order the next time.
collected <- function(data) if (inherits(data, "tbl_lazy")) as.data.frame(data) else data

# A formula may only list columns: anything that it computed or took away would be lost.
formula_columns <- function(formula, name) {
  joins <- c("+", "(", if (name == "group") c(":", "*", "interaction"))
  lists <- function(code) {
    if (!is.call(code)) return(identical(code, 1) || (is.name(code) && !identical(code, quote(.))))
    deparse1(code[[1]]) %in% joins && all(vapply(as.list(code)[-1], lists, logical(1)))
  }
  if (length(formula) != 2 || !lists(formula[[2]])) {
    fail(
      "`", name, "` is ", deparse1(formula), ", but a formula here can only list columns, as ~a or ~a + b does. ",
      if (name == "where") "Give the condition as SQL text." else "Add what it computes to the data, and name that."
    )
  }
  all.vars(formula)
}

frame_to_python <- function(data) {
  columns <- lapply(data, column_to_python)
  unfit <- vapply(columns, is.null, logical(1))
  for (name in names(data)[unfit]) warn("Column '", name, "' does not hold one plain value per row, and is left out.")
  list(
    .frame = TRUE, names = as.list(as_utf8(names(data)[!unfit])), columns = unname(columns[!unfit]),
    withheld = as.list(attr(data, "fairmiss_withheld"))
  )
}

column_to_python <- function(x) {
  if (inherits(x, "POSIXlt")) x <- as.POSIXct(x)
  if (!is.atomic(x) || NCOL(x) != 1 || is.complex(x) || is.raw(x)) return(NULL)
  wire <- function(kind, values, ...) list(kind = kind, values = array(values), ...)
  if (inherits(x, "haven_labelled")) {
    labels <- attr(x, "labels", exact = TRUE)
    labels <- labels[!is.na(labels)]
    values <- as.vector(unclass(x))
    values[declared_missing(x)] <- NA
    if (is.integer(values)) values <- as.double(values)
    return(c(column_to_python(values), list(labels = as.list(names(labels)), labelled = as.list(unname(labels)))))
  }
  if (is.factor(x) || is.character(x)) {
    levels <- if (is.factor(x)) levels(x) else unique(as.vector(x))
    known <- levels[!is.na(levels)]
    codes <- if (is.factor(x)) match(levels, known)[as.integer(x)] else match(as.vector(x), known)
    return(wire("category", codes, levels = as.list(as_utf8(known)), ordered = is.ordered(x)))
  }
  if (inherits(x, "Date")) return(wire("date", as.double(x) * 86400))
  if (inherits(x, "POSIXct")) return(wire("time", as.double(x)))
  if (inherits(x, "difftime")) return(wire("duration", as.double(x, units = "secs")))
  if (inherits(x, "integer64")) {
    loadNamespace("bit64") # without its method, as.double() would read the bits as a double
    return(wire("number", as.double(x)))
  }
  if (is.double(x)) wire("number", as.double(x)) else wire(typeof(x), as.integer(x))
}

declared_missing <- function(x) {
  values <- as.vector(unclass(x))
  range <- attr(x, "na_range", exact = TRUE)
  declared <- values %in% attr(x, "na_values", exact = TRUE)
  which(if (is.null(range)) declared else declared | (values >= range[1] & values <= range[2]))
}

as_utf8 <- function(text) {
  if (!all(validEnc(text))) {
    fail("Some text is not valid in its encoding. Read the file again with its fileEncoding, or mend it with iconv().")
  }
  enc2utf8(text)
}

# `like` is the data frame that Python was given, whose classes and labels the columns take on again.
frame_from_python <- function(wire, like = NULL) {
  names <- as.character(wire$names)
  columns <- Map(function(column, name) column_from_python(column, like[[name]]), wire$columns, names)
  plain_frame(stats::setNames(columns, names), wire$n_rows)
}

plain_frame <- function(columns, n_rows) structure(columns, class = "data.frame", row.names = .set_row_names(n_rows))

column_from_python <- function(wire, like = NULL) {
  if (wire$kind == "list") return(as.list(wire$values))
  values <- as.vector(wire$values)
  if (is.double(values)) values[is.na(values)] <- NA
  levels <- as.character(wire$levels)
  column <- switch(wire$kind,
    rows = return(take(like, values)),
    text = levels[values],
    category = structure(values, levels = levels, class = c(if (wire$ordered) "ordered", "factor")),
    logical = as.logical(values),
    integer = as.integer(values),
    number = values,
    time = .POSIXct(values, "UTC"),
    duration = .difftime(values, "secs")
  )
  if (is.null(like)) column else in_class_of(column, like)
}

in_class_of <- function(column, like) {
  if (inherits(like, "POSIXt")) return(.POSIXct(as.double(column), attr(like, "tzone")[1]))
  if (inherits(like, "Date")) return(.Date(as.double(column) / 86400))
  if (inherits(like, "difftime")) return(with_attributes(as.double(column, units = units(like)), like))
  if (!is.numeric(column) || !is.numeric(like) || inherits(like, "integer64")) return(column)
  whole <- is.integer(like) && all(column == round(column), na.rm = TRUE)
  with_attributes(if (whole) as.integer(column) else as.double(column), like)
}

# As x[rows], but it keeps labels even when the package that defines the class is not loaded.
take <- function(x, rows) with_attributes(as.vector(unclass(x))[rows], x)

with_attributes <- function(values, like) {
  kept <- attributes(like)
  attributes(values) <- kept[setdiff(names(kept), c("names", "dim", "dimnames"))]
  values
}

# The table that Python worked on: the user's own, less the rows and columns that were not asked for.
worked_on <- function(source, data, columns = NULL) {
  if (!is.data.frame(data)) return(frame_from_python(source))
  if (length(source$rows) < nrow(data)) data <- data[as.vector(source$rows), , drop = FALSE]
  if (!is.null(columns)) data <- data[names(source$holes)]
  for (name in names(source$holes)) {
    rows <- as.vector(source$holes[[name]])
    data <- without_cells(data, name, rows[!is.na(data[[name]][rows])])
  }
  data
}

without_cells <- function(data, name, rows) {
  if (length(rows)) data[[name]][rows] <- NA
  data
}
