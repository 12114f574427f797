\name{fm_rank}
\alias{fm_rank}
\title{Rank methods over data sets}
\description{Ranks methods within blocks, and applies Friedman's and Nemenyi's tests.}
\usage{
fm_rank(scores, block = NULL, method = NULL, score = NULL,
        higher_is_better = NULL, alpha = 0.05, fold = NULL, where = NULL,
        db = NULL, drop_incomplete = FALSE,
        encoding = NULL, skip = NULL, names = NULL)
}
\arguments{
\item{scores}{A data frame or file: long, with a method and a score column, or wide, with a column for each method.
  Or a matrix with a row for each block and a column for each method. Or the result of \code{\link{fm_compare}}, whose
  \code{standings} are ranked over its data sets.}
\item{block, method, score}{The names of those columns. Blocks must be independent, as data sets are. Several scores of a
  method in one block are averaged. For a comparison, \code{score} is \code{"equalized_odds"} (the default),
  \code{"f1"} or \code{"accuracy"}.}
\item{higher_is_better}{Whether the highest score has rank 1. By default it has, but for a comparison's
  equalized odds.}
\item{alpha}{The level of the tests.}
\item{fold}{The column of cross-validation folds, from which each pair gets a corrected interval in each block.}
\item{where}{An SQL condition that rows must meet, such as \code{"age >= 18"}.}
\item{db}{The store in which to look for a stored name.}
\item{drop_incomplete}{Leave out blocks in which a method has no score, which are otherwise an error.}
\item{encoding, skip, names}{For a text file: its encoding, if not UTF-8; the number of lines to leave out at the
  top, or a range such as \code{"2-3"}; and the column names, for a file that has no header.}
}
\value{
An \code{fm_ranking}, with the \link[=fm_result]{usual methods}: the data frames \code{ranks}, \code{pairs} and
\code{intervals}, and the numbers \code{statistic}, \code{p_value}, \code{f_statistic}, \code{f_p_value} and
\code{critical_difference}.
}
\examples{
\donttest{
if (fm_available()) {
  ranking <- fm_rank(OrchardSprays, block = "rowpos", method = "treatment",
                     score = "decrease")
  print(glance(ranking))
  plot(ranking)
}
}
}
