test_that("every type reaches Python with its values and its holes", {
  needs_python("haven", "tibble")
  data <- every_type()
  back <- fm_read(data)
  expect_identical(lapply(back, is.na), lapply(data, is.na))
  for (name in c("number", "whole", "flag", "ordered")) expect_identical(back[[name]], data[[name]])
  for (name in c("the text", "factor")) expect_identical(as.character(back[[name]]), as.character(data[[name]]))
  expect_identical(as.Date(back$date), data$date)
  expect_identical(as.double(back$time), as.double(data$time))
  expect_identical(as.double(back$span, units = "hours"), as.double(data$span))
  expect_identical(back$labelled, structure(haven::as_factor(data$labelled), label = NULL))
})

test_that("the rarer kinds of NA are missing too", {
  needs_python("haven")
  data <- data.frame(nan = c(1, NaN, 2), level = addNA(factor(c("a", NA, "b"))), as_is = I(c(TRUE, NA, FALSE)))
  data$tagged <- haven::labelled(c(1, haven::tagged_na("r"), 2), c(a = 1, b = 2, refused = haven::tagged_na("r")))
  data$declared <- haven::labelled_spss(c(1L, 9L, 2L), c(a = 1L, b = 2L, refused = 9L), na_values = 9L)
  data$range <- haven::labelled_spss(c(1, 98, 2), na_range = c(90, Inf))
  data$coded <- haven::labelled(c(1, 9, 2), c(a = 1, b = 2, refused = 9))
  data$scaled <- scale(c(1, NA, 3))
  expect_warning(back <- fm_read(data, na = c(coded = 9)), "made 1 cells missing", class = "fairmiss_warning")
  expect_identical(unique(lapply(back, is.na)), list(c(FALSE, TRUE, FALSE)))
})

test_that("one row, one level and empty columns keep their shape", {
  needs_python()
  data <- data.frame(x = factor("a"), y = NA, z = factor(NA))
  expect_identical(fm_read(data), data)
  expect_identical(fm_read(data["x"]), data["x"])
  expect_error(fm_read(data[0, ]), "no rows", class = "fairmiss_error")
})

test_that("what cannot cross is named", {
  needs_python()
  data <- data.frame(x = 1:2)
  data$nested <- list(1, 2:3)
  expect_warning(expect_named(fm_read(data), "x"), "'nested'", class = "fairmiss_warning")
  expect_error(fm_read(data["x"], where = NA), "`where` holds NA", class = "fairmiss_error")
  expect_error(fm_read(lm(mpg ~ wt, mtcars)), "class 'lm'", class = "fairmiss_error")
})

test_that("a mask changes its cells and nothing else", {
  needs_python("haven", "tibble")
  data <- every_type()
  mask <- fm_ampute(data, "mcar", rate = 0.3, seed = 1)
  expect_true(all(colSums(mask$missing) > 0))
  for (name in names(data)) data[[name]][mask$missing[[name]]] <- NA
  expect_identical(mask$data, data)
  expect_identical(glance(mask)$n_cells_removed, sum(mask$missing))
})

test_that("a mask follows `where`, named coefficients and the withheld group", {
  needs_python()
  data <- people()
  mask <- suppressWarnings(fm_ampute(
    data, "logistic", columns = "guess", coefficients = c(age = 0.1), intercept = -4, where = "age > 30"
  ))
  expect_identical(mask$data[1:4], data[data$age > 30, 1:4])
  expect_equal(mask$probabilities, plogis(0.1 * mask$data$age - 4))
  hidden <- fm_ampute(data, "mnar", 0.5, group = "sex", level = "f", related = "age")$data
  hidden$sex[1] <- NA
  expect_warning(fm_impute(hidden, "mean-mode"), "'sex' is left out")
})

test_that("imputations are a mids whose columns keep their classes", {
  needs_python("haven", "tibble", "mice")
  data <- every_type()
  imp <- fm_impute(data, m = 2, iterations = 2)
  expect_s3_class(imp, "mids")
  expect_identical(imp$data, as.data.frame(data))
  done <- mice::complete(imp, 2)
  expect_false(anyNA(done))
  expect_false(identical(done, mice::complete(imp, 1)))
  for (name in names(data)) {
    holes <- is.na(data[[name]])
    expect_true(name == "number" || all(done[[name]][holes] %in% data[[name]]), label = name)
    done[[name]][holes] <- NA
  }
  expect_identical(done, as.data.frame(data))
})

test_that("mice's verbs take our mids", {
  needs_python("mice")
  imp <- fm_impute(airquality[1:40, 1:3], m = 2, iterations = 1)
  theirs <- mice::mice(airquality[1:40, c(1, 4)], m = 2, maxit = 1, printFlag = FALSE)
  second <- function(x) unname(as.list(mice::complete(x, 2)))
  expect_identical(second(mice::cbind(imp, day = 1:40)), c(second(imp), list(1:40)))
  expect_identical(second(mice::cbind(imp, theirs)), c(second(imp), second(theirs)))
  expect_identical(second(mice::cbind(theirs, imp)), c(second(theirs), second(imp)))
  expect_equal(mice::ibind(imp, imp)$m, 4)
  expect_identical(nrow(mice::complete(mice::filter(imp, Wind > 10))), sum(imp$data$Wind > 10))
})

test_that("a lazy table is read as its rows", {
  needs_python("dbplyr", "dplyr", "duckdb")
  con <- DBI::dbConnect(duckdb::duckdb())
  on.exit(DBI::dbDisconnect(con, shutdown = TRUE))
  data <- people(200)[c("sex", "age", "y", "guess")]
  lazy <- dplyr::filter(dplyr::copy_to(con, data), age > 30)
  data <- data[data$age > 30, ]
  expect_equal(rates_of(quick_audit(lazy, prediction = "guess"), "accuracy"), means_by(data$y == data$guess, data$sex))
  expect_identical(fm_read(lazy)$y, data$y)
  expect_identical(fm_ampute(lazy, "mcar", 0.5, columns = "age")$data$sex, data$sex)
})

test_that("each imputed value lands in its own row, and mice pools the result", {
  needs_python("mice")
  data <- data.frame(x = 1:200, row.names = paste0("r", 200:1))
  data$twin <- replace(data$x + 0.5, c(20, 100, 180), NA)
  data$half <- replace(ifelse(data$x > 100, "upper", "lower"), c(10, 190), NA)
  done <- mice::complete(fm_impute(data, "knn"))
  expect_lt(max(abs(done$twin - done$x)), 5)
  expect_identical(done$half[c(10, 190)], c("lower", "upper"))
  pooled <- summary(mice::pool(with(fm_impute(airquality), lm(Ozone ~ Temp))))
  expect_equal(pooled$estimate[2], coef(lm(Ozone ~ Temp, airquality))[[2]], tolerance = 0.15)
})
