\name{fm_impute}
\alias{fm_impute}
\title{Fill a table's holes}
\description{Imputes a table once or several times, and returns the result as the package mice would.}
\usage{
fm_impute(data, imputer = "mice",
          m = if (imputer \%in\% c("mice", "r-mice")) 5 else 1,
          iterations = NULL, exclude = NULL, seed = 0, db = NULL,
          where = NULL, columns = NULL, na = NULL,
          encoding = NULL, skip = NULL, names = NULL)
}
\arguments{
\item{data}{A data frame or lazy \code{tbl}; the path of a file; or the name of a data set in the store. See
  \link{fairmiss} for how each is read.}
\item{imputer}{\code{"mice"} (chained equations in Python), \code{"r-mice"} (the package mice, in an R process of its
  own), \code{"missforest"}, \code{"knn"} or \code{"mean-mode"}.}
\item{m}{The number of completions. Only the first two imputers draw more than one.}
\item{iterations}{The number of sweeps of the first three.}
\item{exclude}{Columns that are neither filled nor used to fill others.}
\item{seed}{The seed of the draws.}
\item{db}{The store in which to look for a stored name.}
\item{columns}{The columns to keep; by default all.}
\item{where}{An SQL condition that rows must meet, such as \code{"age >= 18"}.}
\item{na}{Codes that mean missing: a vector for all columns, or a list named by column.}
\item{encoding, skip, names}{For a text file: its encoding, if not UTF-8; the number of lines to leave out at the
  top, or a range such as \code{"2-3"}; and the column names, for a file that has no header.}
}
\value{
A \code{mids}, for \code{mice::complete}, \code{with}, \code{mice::pool}, \code{mice::cbind} and
\code{\link{fm_audit}}. Columns keep
their classes, levels and labels. It has no chains, so it cannot be iterated further or plotted as traces.
}
\examples{
\donttest{
if (fm_available() && requireNamespace("mice", quietly = TRUE)) {
  imp <- fm_impute(airquality, m = 5, seed = 1)
  print(head(mice::complete(imp, 1)))
  print(summary(mice::pool(with(imp, lm(Ozone ~ Temp + Wind)))))
}
}
}
