# Finding Python, and calling it.

session <- new.env(parent = emptyenv())

# reticulate looks for an environment of this name whenever the module is imported, with or without this package.
environment_name <- "r-fairmiss_stats"

fm_install <- function(source, python = NULL, r_mice = FALSE) {
  if (missing(source) || !is.character(source) || length(source) != 1) {
    fail("Give the folder, wheel or git URL of fairmiss-stats, such as fm_install(\"~/fairmiss-stats\").")
  }
  extra <- if (r_mice) "[r]" else ""
  if (grepl("://", source, fixed = TRUE)) {
    vcs <- if (!grepl("^git\\+|\\.(whl|zip|tar\\.gz)$", source)) "git+"
    requirement <- paste0("fairmiss-stats", extra, " @ ", vcs, source)
  } else if (file.exists(file.path(source, "pyproject.toml")) || utils::file_test("-f", source)) {
    requirement <- paste0(normalizePath(source), extra)
  } else {
    # pip would take anything else for the name of a package on PyPI, where this project is not.
    fail("'", source, "' is not a wheel, a git URL or a folder with pyproject.toml. Check the path.")
  }
  if (!reticulate::virtualenv_exists(environment_name)) {
    python <- python %||% reticulate::virtualenv_starter(">=3.14")
    if (is.null(python)) fail("No Python 3.14 or later was found. Install one, or give its path as `python`.")
    reticulate::virtualenv_create(environment_name, python, packages = FALSE)
  }
  python <- reticulate::virtualenv_python(environment_name)
  if (system2(python, c("-m", "pip", "install", "--upgrade", shQuote(requirement))) != 0) {
    fail("pip could not install ", requirement, ". Its messages above give the cause.")
  }
  if (reticulate::py_available()) message("Restart R to use the new installation.")
  invisible(python)
}

fm_available <- function() {
  tryCatch(!is.null(keeping_random_state(bridge())), fairmiss_python_missing = function(e) FALSE)
}

bridge <- function() {
  if (!is.null(session$bridge)) return(session$bridge)
  # Finding no environment, reticulate would download a Python, which would not have the module.
  asked_for <- any(grepl("fairmiss", reticulate::py_require()$packages, fixed = TRUE))
  if (!asked_for && !nzchar(Sys.getenv("RETICULATE_USE_MANAGED_VENV"))) {
    Sys.setenv(RETICULATE_USE_MANAGED_VENV = "no")
    on.exit(Sys.unsetenv("RETICULATE_USE_MANAGED_VENV"))
  }
  unusable <- function(cause) {
    fail(
      "fairmiss needs the Python package fairmiss-stats. Run fm_install(\"<its folder or git URL>\"), or set ",
      "RETICULATE_PYTHON to a Python that has it; then restart R.\n",
      if (reticulate::py_available()) paste0("Python in use: ", reticulate::py_exe(), "\n"), cause,
      class = "fairmiss_python_missing"
    )
  }
  module <- tryCatch(
    reticulate::import("fairmiss_stats.api.r_bridge"),
    error = function(e) unusable(sub("\n.*", "", conditionMessage(e)))
  )
  theirs <- module$fm$`__version__`
  ours <- as.character(utils::packageVersion("fairmiss"))
  if (theirs != ours) unusable(paste0("It is version ", theirs, ", and this package is ", ours, "."))
  session$bridge <- module
}

# `arguments` are R values; `as_is` are ready for Python.
python_job <- function(job, arguments, as_is = list()) {
  arguments <- c(to_python(Filter(Negate(is.null), arguments)), as_is)
  reply <- keeping_random_state(bridge()$call(job, arguments))
  for (note in reply$warnings) warn(note)
  if (!is.null(reply$error)) {
    fail(reply$error, if (grepl("rpy2", reply$error, fixed = TRUE)) " From R: fm_install(source, r_mice = TRUE).")
  }
  reply$value
}

keeping_random_state <- function(code) {
  seed <- get0(".Random.seed", globalenv(), inherits = FALSE)
  on.exit({
    if (!is.null(seed)) {
      assign(".Random.seed", seed, globalenv())
    } else if (exists(".Random.seed", globalenv(), inherits = FALSE)) {
      rm(".Random.seed", envir = globalenv())
    }
  })
  code
}

fail <- function(..., class = NULL) stop(errorCondition(paste0(...), class = c(class, "fairmiss_error")))

warn <- function(...) warning(warningCondition(paste0(...), class = "fairmiss_warning"))

`%||%` <- function(x, y) if (is.null(x)) y else x

# The calling function's arguments by name. A required one that was left out is an error.
given <- function(env = parent.frame()) {
  names <- setdiff(names(formals(sys.function(sys.parent()))), "...")
  lapply(stats::setNames(nm = names), get, envir = env, inherits = FALSE)
}
