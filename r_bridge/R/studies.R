fm_compare <- function(study, db = NULL, data_dir = NULL, jobs = 1, scheduler = NULL, quiet = FALSE) {
  as_result(python_job("compare", given()))
}

fm_simulate <- function(study, quick = FALSE, db = NULL, data_dir = NULL, jobs = 1, scheduler = NULL, quiet = FALSE) {
  as_result(python_job("simulate", given()))
}

fm_rank <- function(scores, block = NULL, method = NULL, score = NULL, higher_is_better = TRUE, alpha = 0.05,
                    fold = NULL, where = NULL, db = NULL, drop_incomplete = FALSE,
                    encoding = NULL, skip = NULL, names = NULL) {
  reply <- python_job("rank", given())
  figures <- c("statistic", "p_value", "f_statistic", "f_p_value", "critical_difference")
  figures <- lapply(stats::setNames(nm = figures), function(name) reply$facts[[name]] %||% NA_real_)
  new_result(
    c(lapply(reply$tables, frame_from_python), figures), "ranking",
    text = reply$documents$text, facts = reply$facts, documents = reply$documents, inputs = reply$inputs
  )
}
