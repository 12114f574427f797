restored <- function(x) unserialize(serialize(x, NULL))

expect_presented <- function(x, table) {
  x <- restored(x)
  expect_output(print(x), "Elements: \\$")
  expect_output(print(summary(x)), "overview")
  expect_identical(dim(tidy(x)), dim(x[[table]]))
  expect_identical(data.frame(x), x[[table]])
  expect_identical(nrow(glance(x)), 1L)
  expect_false(anyNA(glance(x)))
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  margins <- graphics::par("mai")
  expect_gt(nrow(plot(x, main = "Title")), 0)
  expect_identical(graphics::par("mai"), margins)
  if (requireNamespace("ggplot2", quietly = TRUE)) {
    expect_no_condition(points <- ggplot2::layer_data(ggplot2::autoplot(x), 5))
    expect_identical(nrow(points), nrow(plot(x)))
  }
}

test_that("an audit is presented, stored and reported after saveRDS", {
  needs_python()
  audit <- fm_audit(people(), "y", "sex", "guess", seed = 2^40)
  expect_identical(restored(audit), audit)
  expect_presented(audit, "gaps")
  expect_identical(tidy(audit)$std.error, audit$gaps$std_error)
  db <- tempfile(fileext = ".duckdb")
  id <- fm_save(restored(audit), db)
  whole <- setdiff(names(audit), "suspects")
  loaded <- fm_load_run(id, db)
  expect_identical(loaded[whole], audit[whole])
  expect_identical(loaded$suspects$value, NA_character_)
  expect_identical(confint(loaded), confint(audit))
  expect_error(vcov(loaded), "no covariances", class = "fairmiss_error")
  expect_match(fm_report(fm_load_run(id, db, min_cell = 10000), format = "text"), "too few people")
  expect_identical(fm_query("SELECT * EXCLUDE (run_id) FROM gaps", db), audit$gaps)
  page <- fm_report(restored(audit), tempfile(fileext = ".html"))
  expect_match(readLines(page, 1), "<!doctype html>", ignore.case = TRUE)
  expect_identical(fm_report(audit, format = "text"), attr(audit, "text"))
  folder <- tempfile()
  word <- fm_report(audit, tempfile(fileext = ".docx"), figures = folder, figure_format = "svg")
  expect_true("word/document.xml" %in% utils::unzip(word, list = TRUE)$Name)
  expect_true("gaps.svg" %in% list.files(folder))
  expect_match(readLines(fm_report(audit, tempfile(fileext = ".tex"), table = "summary")), "toprule", all = FALSE)
  expect_error(fm_report(audit, "audit.pptx"), "format from 'audit.pptx'", class = "fairmiss_error")
  expect_error(tidy(audit, "gap"), "Choose from rates", class = "fairmiss_error")
  audit$gaps <- NULL
  expect_error(fm_report(audit), "'gaps' was removed", class = "fairmiss_error")
})

test_that("queries return R's types, with no rows too", {
  needs_python()
  db <- tempfile(fileext = ".duckdb")
  rows <- "FROM (VALUES (1, 'NA', true, 3000000000, ['a', 'b']), (NULL, NULL, NULL, NULL, NULL)) t(i, s, b, big, l)"
  answer <- fm_query(rows, db, write = TRUE)
  expect_identical(answer[1:4], data.frame(i = c(1L, NA), s = c("NA", NA), b = c(TRUE, NA), big = c(3e9, NA)))
  expect_identical(answer$l, list(c("a", "b"), NULL))
  expect_identical(dim(fm_query(paste(rows, "WHERE false"), db)), c(0L, 5L))
})

test_that("a ranking is Friedman's", {
  needs_python()
  ranking <- fm_rank(OrchardSprays, "rowpos", "treatment", "decrease")
  expect_equal(ranking$statistic, friedman.test(decrease ~ treatment | rowpos, OrchardSprays)$statistic[[1]])
  expect_presented(ranking, "ranks")
  scores <- unclass(xtabs(decrease ~ rowpos + treatment, OrchardSprays))
  expect_equal(fm_rank(scores)$ranks, ranking$ranks)
  rownames(scores) <- rep("same", 8)
  expect_equal(fm_rank(scores)$statistic, ranking$statistic)
  expect_equal(fm_rank(unname(scores))$statistic, ranking$statistic)
  expect_identical(nobs(ranking), 8L)
  expect_match(readLines(fm_report(restored(ranking), tempfile(fileext = ".svg"))), "<svg", all = FALSE)
})

test_that("masks, comparisons and simulations are presented", {
  needs_python()
  expect_presented(fm_ampute(people(), "mar", 0.3, group = "sex", level = "f", related = "age"), "rates")
  roles <- list(name = "people", outcome = "y", group = "sex", level = "f", related = "work", predictive = "age")
  comparison <- fm_compare(quiet = TRUE, list(
    datasets = list(c(list(data = people()), roles)), mechanisms = "ss-mar", train_rates = 0, test_rates = c(0, 0.5),
    folds = 2, learners = "logistic", interventions = c("none", "reweight")
  ))
  expect_identical(nrow(comparison$failures), 0L)
  expect_presented(comparison, "scores")
  expect_error(coef(comparison), "Only an audit", class = "fairmiss_error")
  own <- subset(comparison$standings, !is.na(dataset) & metric == "equalized_odds")
  expect_identical(fm_rank(comparison)$ranks$method, own$method[order(own$value)])
  expect_match(fm_report(restored(comparison), format = "md"), "reweight")
  simulation <- fm_simulate(quiet = TRUE, list(
    data = na.omit(people()), outcome = "y", group = "sex", prediction = "guess", sizes = c(200, 300), replicates = 3,
    mechanisms = list(list(mechanism = "mcar", rate = 0.3, columns = "y")), estimators = "complete_case"
  ))
  expect_setequal(simulation$performance$size, c(200, 300))
  expect_presented(simulation, "performance")
  expect_match(fm_report(restored(simulation), format = "md"), "mcar")
})

test_that("the report's call repeats an audit of a design and a Surv", {
  skip_if_not_installed("survey")
  skip_if_not_installed("survival")
  rows <- with(survival::gbsg, data.frame(rfstime, status, meno, flag = nodes > 3, w = 1 + grade))
  data <- survey::svydesign(~1, weights = ~ I(2 * w), data = rows)
  outcome <- ~ survival::Surv(rfstime, status)
  first <- fm_audit(data, outcome, "meno", "flag", horizon = 1000, estimators = "ipw")
  call <- sub("(?s).*```r\n(.*?)```.*", "\\1", fm_report(first, format = "md"), perl = TRUE)
  expect_false(grepl("weights|time =", call))
  expect_equal(eval(parse(text = call))$gaps, first$gaps)
})
