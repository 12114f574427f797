needs_python <- function(...) {
  if (identical(Sys.getenv("CI"), "true")) stopifnot(fm_available()) else skip_if_not(fm_available())
  for (package in c(...)) skip_if_not_installed(package)
}

# Outcomes go missing with age, and `work` at random.
people <- function(n = 600) {
  set.seed(7)
  data <- data.frame(
    sex = factor(sample(c("m", "f"), n, TRUE, c(0.6, 0.4)), c("m", "f")),
    age = sample(20:70, n, TRUE),
    work = sample(c("NA", "farm", "caf\u00e9"), n, TRUE)
  )
  data$y <- runif(n) < plogis((data$age - 45) / 8 + (data$sex == "m") / 2 - (data$work == "farm"))
  data$guess <- as.integer(data$age + rnorm(n, sd = 6) > 45)
  data$y[runif(n) < plogis((data$age - 60) / 10)] <- NA
  data$work[sample(n, n / 10)] <- NA
  data
}

full_audit <- function(data, ..., group = "sex") {
  fm_audit(data, outcome = "y", group = group, ..., estimators = "complete_case")
}

# Most of an audit's time goes on its other tables and its printed text. Within `code`, Python leaves those out.
rates_only <- function(code) {
  if (is.null(session$rates_only)) session$rates_only <- reticulate::py_run_file(test_path("rates_only.py"))
  whole <- python_job
  local_mocked_bindings(python_job = function(job, ...) whole(if (job == "audit") "rates_only" else job, ...))
  code
}

quick_audit <- function(...) rates_only(full_audit(...))

rates_of <- function(audit, metric, estimator = "complete_case", target = "complete_data", column = "estimate") {
  rates <- audit$rates
  rates <- rates[rates$metric == metric & rates$estimator == estimator & rates$target == target, ]
  setNames(rates[[column]], rates$level)[order(rates$level)]
}

means_by <- function(x, group) c(tapply(x, as.character(group), mean, na.rm = TRUE))

every_type <- function(n = 60) {
  set.seed(3)
  pick <- function(values) sample(values, n, TRUE)
  data <- tibble::tibble(
    number = rnorm(n), whole = pick(1:9), flag = pick(c(TRUE, FALSE)), `the text` = pick(c("NA", "\u00fc", "a'b")),
    factor = factor(pick(c("z", "NA")), c("z", "unused", "NA")), ordered = ordered(pick(c("lo", "hi")), c("lo", "hi")),
    date = as.Date("1969-12-20") + pick(0:40), span = as.difftime(pick(1:9) + 0, units = "hours"),
    time = as.POSIXct("2024-03-31", tz = "Europe/Oslo") + pick(1:9) * 3600,
    labelled = haven::labelled(pick(c(1, 5)), c(agree = 1, disagree = 5), label = "Opinion")
  )
  for (j in seq_along(data)) data[[j]][j + c(0, 20, 40)] <- NA
  data
}

# By the Mann-Whitney statistic.
auc_by <- function(score, data) {
  auc <- function(rows) {
    pairs <- outer(score[rows & data$y %in% TRUE], score[rows & data$y %in% FALSE], "-")
    mean((pairs > 0) + (pairs == 0) / 2)
  }
  c(f = auc(data$sex == "f"), m = auc(data$sex == "m"))
}
