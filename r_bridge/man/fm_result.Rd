\name{fm_result}
\alias{fm_result}
\alias{tidy}
\alias{glance}
\alias{print.fm_result}
\alias{summary.fm_result}
\alias{print.fm_summary}
\alias{tidy.fm_result}
\alias{glance.fm_audit}
\alias{glance.fm_comparison}
\alias{glance.fm_mask}
\alias{glance.fm_ranking}
\alias{glance.fm_simulation}
\alias{plot.fm_audit}
\alias{plot.fm_comparison}
\alias{plot.fm_mask}
\alias{plot.fm_ranking}
\alias{plot.fm_simulation}
\title{Methods for results}
\description{
A result is a list of plain data frames. It survives \code{saveRDS}, and these methods need no Python. \code{tidy}
and \code{glance} are the generics that broom uses.
}
\usage{
\method{print}{fm_result}(x, \dots)
\method{summary}{fm_result}(object, \dots)
\method{tidy}{fm_result}(x, table = NULL, conf.int = TRUE, conf.level = NULL, \dots)
\method{glance}{fm_audit}(x, \dots)
\method{plot}{fm_audit}(x, metric = NULL, target = "complete_data", \dots)
\method{plot}{fm_comparison}(x, metric = "equalized_odds", \dots)
\method{plot}{fm_simulation}(x, measure = "bias", metric = x$performance$metric[1],
     experiment = x$performance$experiment[1], \dots)
\method{plot}{fm_ranking}(x, \dots)
\method{plot}{fm_mask}(x, \dots)
}
\arguments{
\item{x, object}{An audit, comparison, simulation, ranking or mask.}
\item{table}{The table to return. By default \code{gaps}, \code{scores}, \code{performance}, \code{ranks} or
  \code{rates}, for those five.}
\item{conf.int}{Whether to keep the intervals.}
\item{conf.level}{The level that you expect. Any but the one computed is an error: give \code{conf_level} to
  \code{\link{fm_audit}}.}
\item{metric, target, experiment}{What to plot. For an audit, by default all but the metrics of scores, or those if it has
  no others.}
\item{measure}{A column of \code{performance} that has a Monte Carlo error, such as \code{"coverage"}.}
\item{\dots}{For \code{plot}, arguments such as \code{main} and \code{xlim}. \code{summary} and \code{tidy} refuse them.}
}
\details{
In a plot, dotted lines mark an audit's tolerance, a mask's requested rate, or a ranking's critical difference.
An audit's metrics on different scales are drawn in separate panels, each with its own tolerance.
}
\value{
\code{summary} returns a list of the main tables; for an audit, those of its headline estimator. \code{tidy} returns
one table, with broom's names \code{std.error}, \code{conf.low}, \code{conf.high} and \code{p.value}. \code{glance}
returns one row. \code{plot} returns the rows that it drew, invisibly.
}
\examples{
if (fm_available()) {
  audit <- fm_audit(transform(mtcars, guess = 37 - 5 * wt), "mpg", "am", "guess")
  print(summary(audit))
  print(tidy(audit, "rates"))
  plot(audit, metric = "mae", main = "Manual less automatic")
}
}
