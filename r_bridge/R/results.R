# Results hold no Python object, so they survive saveRDS(). Their attributes are what a report needs beside the tables.

new_result <- function(parts, kind, ...) structure(parts, ..., class = c(paste0("fm_", kind), "fm_result"))

as_result <- function(reply) {
  new_result(
    lapply(reply$tables, frame_from_python), reply$kind,
    text = reply$text, facts = reply$facts, record = reply$record, run_id = reply$run_id,
    covariances = reply$covariances, labels = reply$labels
  )
}

# An audit that fails its gate is an error, which carries the audit.
as_gated_result <- function(reply) {
  audit <- as_result(reply)
  if (is.null(reply[["gate"]])) return(audit)
  stop(errorCondition(
    reply$gate$message,
    audit = audit, failures = unlist(reply$gate$failures), class = "fairmiss_gate_error"
  ))
}

as_run <- function(x) {
  if (is.null(attr(x, "record"))) fail("`x` must be a result of fm_audit(), fm_compare() or fm_simulate().")
  list(record = attr(x, "record"), tables = Filter(is.data.frame, unclass(x)[names(x)]))
}

fm_report <- function(x, path = NULL, format = NULL, db = NULL, figures = NULL, figure_format = "pdf", table = NULL) {
  if (is.numeric(x)) x <- fm_load_run(x, db)
  if (is.null(figures) && !missing(figure_format)) fail("`figure_format` is for files. Name their folder in `figures`.")
  if (inherits(x, "fm_ranking")) {
    if (!is.null(c(figures, table))) fail("A ranking's report is its one figure. Leave out `figures` and `table`.")
    text <- ranking_report(x, path, format)
  } else {
    run <- as_run(x)
    only_figures <- !is.null(figures) && is.null(c(path, format, table))
    if (!only_figures) text <- python_job("report", c(run, list(path = path, form = format, table = table)))
    if (!is.null(figures)) files <- python_job("figures", c(run, list(folder = figures, form = figure_format)))
    if (only_figures) return(invisible(as.character(files)))
  }
  if (is.null(path)) text else invisible(path)
}

ranking_report <- function(x, path, format) {
  format <- format %||% if (is.null(path)) "svg" else sub("txt", "text", tolower(tools::file_ext(path)))
  text <- attr(x, "documents")[[format]] %||% fail("A ranking's report is 'svg', 'json' or 'text'.")
  if (!is.null(path)) python_job("write", list(path = path, text = text, inputs = as.list(attr(x, "inputs"))))
  text
}

fm_save <- function(x, db = "fairmiss.duckdb") python_job("save", c(as_run(x), list(db = db)))

fm_load_run <- function(run_id, db = NULL, min_cell = NULL) as_result(python_job("load_run", given()))

fm_query <- function(sql, db = NULL, write = FALSE) frame_from_python(python_job("query", given()))

fm_read <- function(data, db = NULL, where = NULL, query = NULL, columns = NULL, na = NULL, encoding = NULL,
                    skip = NULL, names = NULL) {
  frame_from_python(python_job("read", given()))
}
