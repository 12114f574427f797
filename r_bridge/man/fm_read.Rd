\name{fm_read}
\alias{fm_read}
\title{Read a table as the other functions do}
\description{Reads a file or a stored or built-in data set. Warnings say what was skipped or changed.}
\usage{
fm_read(data, db = NULL, where = NULL, query = NULL, columns = NULL, na = NULL,
        encoding = NULL, skip = NULL, names = NULL)
}
\arguments{
\item{data}{A data frame or lazy \code{tbl}; the path of a file; or the name of a data set in the store. See
  \link{fairmiss} for how each is read.}
\item{db}{The store in which to look for a stored name.}
\item{query}{An SQL \code{SELECT} from the table \code{data}, to derive columns.}
\item{columns}{The columns to keep; by default all.}
\item{where}{An SQL condition that rows must meet, such as \code{"age >= 18"}.}
\item{na}{Codes that mean missing: a vector for all columns, or a list named by column.}
\item{encoding, skip, names}{For a text file: its encoding, if not UTF-8; the number of lines to leave out at the
  top, or a range such as \code{"2-3"}; and the column names, for a file that has no header.}
}
\value{A data frame, with text as factors, and dates and times as \code{POSIXct} in UTC.}
\examples{
\donttest{
if (fm_available()) str(fm_read("adult", columns = c("age", "sex", "workclass")))
}
}
