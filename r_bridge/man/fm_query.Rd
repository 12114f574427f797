\name{fm_query}
\alias{fm_query}
\alias{fm_save}
\alias{fm_load_run}
\title{Save, load and query runs}
\description{The store is one DuckDB file, shared with Python and the command line.}
\usage{
fm_save(x, db = "fairmiss.duckdb")
fm_load_run(run_id, db = NULL, min_cell = NULL)
fm_query(sql, db = NULL, write = FALSE)
}
\arguments{
\item{x}{An audit, comparison or simulation.}
\item{db}{The store; by default \file{fairmiss.duckdb}. Saving creates it.}
\item{run_id}{The id of a stored run.}
\item{min_cell}{Its reports hide the figures of fewer people. By default, what the run was made with.}
\item{sql}{DuckDB SQL. Each result table is a view of the same name, with a \code{run_id}.}
\item{write}{Allow statements that change the store or use other files.}
}
\details{
File locks do not keep two connections of one process apart. While DBI holds the store open in this session, saving
is therefore refused, and the run goes to a spare store that the error names. Close the connection with
\code{DBI::dbDisconnect(con, shutdown = TRUE)}, and save again. Reading beside a read-only connection is allowed.
}
\value{
\code{fm_save} returns the run's id, \code{fm_load_run} the result, and \code{fm_query} a data frame, in which
dates and times are \code{POSIXct} in UTC.
}
\examples{
\donttest{
if (fm_available()) {
  db <- tempfile(fileext = ".duckdb")
  cars <- transform(mtcars, guess = 37 - 5 * wt)
  id <- fm_save(fm_audit(cars, "mpg", "am", "guess"), db)
  print(fm_query("SELECT metric, estimate FROM gaps WHERE estimator = 'aipw'", db))
  print(glance(fm_load_run(id, db)))
}
}
}
