\name{fm_report}
\alias{fm_report}
\title{Write a report}
\description{
Renders a result, whether it is new, restored by \code{readRDS}, or in a store. An audit's report and figures hide what
rests on fewer than its \code{min_cell} people.
}
\usage{
fm_report(x, path = NULL, format = NULL, db = NULL, figures = NULL,
          figure_format = "pdf", table = NULL)
}
\arguments{
\item{x}{An audit, comparison, simulation or ranking; or the id of a stored run.}
\item{path}{The file to write. An existing one is replaced, unless it was an input of the run.}
\item{format}{\code{"html"}, \code{"docx"} (Word), \code{"tex"} (the tables as LaTeX), \code{"md"}, \code{"json"} or
  \code{"text"}; for a ranking, \code{"svg"}, \code{"json"} or \code{"text"}. By default that of the file's extension,
  and with no file the first of these.}
\item{db}{The store that holds the run; by default \file{fairmiss.duckdb}.}
\item{figures}{A folder in which to write each of the report's figures as a file. It is created if need be.}
\item{figure_format}{\code{"pdf"}, \code{"svg"} or \code{"png"}.}
\item{table}{For LaTeX, the name of one table, such as \code{"summary"} or \code{"gaps"}; by default all. They need the
  LaTeX packages array, booktabs and longtable.}
}
\value{
The path, invisibly; or with no path, the report as one string. Given only \code{figures}, their paths, invisibly.
}
\examples{
\donttest{
if (fm_available()) {
  cars <- transform(mtcars, guess = 37 - 5 * wt)
  audit <- fm_audit(cars, outcome = "mpg", group = "am", prediction = "guess")
  fm_report(audit, tempfile(fileext = ".docx"))
  cat(fm_report(audit, format = "tex", table = "summary"))
}
}
}
