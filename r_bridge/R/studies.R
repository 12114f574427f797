fm_compare <- function(study, db = NULL, data_dir = NULL, jobs = 1, scheduler = NULL, quiet = FALSE) {
  as_result(python_job("compare", given()))
}

fm_simulate <- function(study, quick = FALSE, db = NULL, data_dir = NULL, jobs = 1, scheduler = NULL, quiet = FALSE) {
  as_result(python_job("simulate", given()))
}

fm_rank <- function(scores, block = NULL, method = NULL, score = NULL, higher_is_better = NULL, alpha = 0.05,
                    fold = NULL, where = NULL, db = NULL, drop_incomplete = FALSE,
                    encoding = NULL, skip = NULL, names = NULL) {
  if (inherits(scores, "fm_result")) scores <- as_run(scores)
  if (is.matrix(scores)) {
    if (!is.null(c(block, method, score, fold))) {
      fail("A matrix has a row for each block and a column for each method. Leave out the names of columns.")
    }
    scores <- wide_scores(scores)
    block <- names(scores)[1]
  }
  reply <- python_job("rank", given())
  figures <- c("statistic", "p_value", "f_statistic", "f_p_value", "critical_difference")
  figures <- lapply(stats::setNames(nm = figures), function(name) reply$facts[[name]] %||% NA_real_)
  new_result(
    c(lapply(reply$tables, frame_from_python), figures), "ranking",
    text = reply$documents$text, facts = reply$facts, documents = reply$documents, inputs = reply$inputs
  )
}

# As friedman.test() reads a matrix: each row is a block, even where two have one name.
wide_scores <- function(scores) {
  blocks <- make.unique(as.character(rownames(scores) %||% seq_len(nrow(scores))))
  methods <- as.character(colnames(scores) %||% seq_len(ncol(scores)))
  columns <- lapply(seq_along(methods), function(at) as.vector(scores[, at]))
  plain_frame(stats::setNames(c(list(blocks), columns), c("(block)", methods)), nrow(scores))
}
