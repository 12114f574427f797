\name{fm_result}
\alias{fm_result}
\alias{tidy}
\alias{glance}
\alias{print.fm_result}
\alias{summary.fm_result}
\alias{print.fm_summary}
\alias{as.data.frame.fm_result}
\alias{nobs.fm_result}
\alias{tidy.fm_result}
\alias{glance.fm_audit}
\alias{glance.fm_comparison}
\alias{glance.fm_mask}
\alias{glance.fm_ranking}
\alias{glance.fm_simulation}
\title{Methods for results}
\description{
A result is a list of plain data frames. It survives \code{saveRDS}, and these methods need no Python. \code{tidy}
and \code{glance} are the generics that broom uses.
}
\usage{
\method{print}{fm_result}(x, \dots)
\method{summary}{fm_result}(object, \dots)
\method{as.data.frame}{fm_result}(x, row.names = NULL, optional = FALSE, table = NULL, \dots)
\method{tidy}{fm_result}(x, table = NULL, conf.int = TRUE, conf.level = NULL, \dots)
\method{glance}{fm_audit}(x, \dots)
\method{nobs}{fm_result}(object, \dots)
}
\arguments{
\item{x, object}{An audit, comparison, simulation, ranking or mask.}
\item{table}{The table to return. By default \code{gaps}, \code{scores}, \code{performance}, \code{ranks} or
  \code{rates}, for those five.}
\item{row.names, optional}{The names of the rows, if any; \code{optional} is not used.}
\item{conf.int}{Whether to keep the intervals.}
\item{conf.level}{The level that you expect. Any but the one computed is an error: give \code{conf_level} to
  \code{\link{fm_audit}}.}
\item{\dots}{Not used. \code{summary} and \code{tidy} refuse them.}
}
\value{
\code{summary} returns a list of the main tables; for an audit, those of the estimator that its report leads with.
\code{as.data.frame} returns one table, and \code{tidy} the same with broom's names \code{std.error}, \code{conf.low},
\code{conf.high} and \code{p.value}. \code{glance} returns one row.

\code{nobs} returns the number of people in an audit, complete or not; of rows in a mask; or of blocks in a ranking.
}
\seealso{\code{\link{coef.fm_result}} for \code{coef}, \code{vcov} and \code{confint}; \code{\link{plot.fm_audit}}.}
\examples{
\donttest{
if (fm_available()) {
  audit <- fm_audit(transform(mtcars, guess = 37 - 5 * wt), "mpg", "am", "guess")
  print(summary(audit))
  print(tidy(audit, "rates"))
  print(nobs(audit))
}
}
}
