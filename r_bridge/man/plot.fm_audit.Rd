\name{plot.fm_audit}
\alias{plot.fm_audit}
\alias{plot.fm_comparison}
\alias{plot.fm_mask}
\alias{plot.fm_ranking}
\alias{plot.fm_simulation}
\alias{autoplot.fm_result}
\title{Plot a result}
\description{
Dot plots with intervals, by \code{plot} in base graphics or by \code{ggplot2::autoplot}. They need no Python. For the
report's own figures, see \code{\link{fm_report}}.
}
\usage{
\method{plot}{fm_audit}(x, metric = NULL, target = NULL, \dots, estimator = NULL, level = NULL)
\method{plot}{fm_comparison}(x, metric = NULL, \dots)
\method{plot}{fm_simulation}(x, measure = NULL, metric = NULL, experiment = NULL, \dots)
\method{plot}{fm_ranking}(x, \dots)
\method{plot}{fm_mask}(x, \dots)
\method{autoplot}{fm_result}(object, \dots)
}
\arguments{
\item{x, object}{An audit, comparison, simulation, ranking or mask.}
\item{metric}{The metrics to draw. An audit has a panel for each: by default those of predicted classes or values, or
  else those of the score. With over 8 gaps in a metric, the default is \code{selection_rate}, \code{tpr} and
  \code{fpr}. For a comparison it is \code{"equalized_odds"}, and for a simulation its first metric.}
\item{target}{\code{"complete_data"} or \code{"deployed"}; by default the one that the report leads with.}
\item{estimator}{The estimators to draw. By default the one that the report leads with, and \code{"complete_case"} if
  that differs.}
\item{level}{The groups to draw. By default all, or of more than 30, the 30 whose intervals lie furthest from 0.}
\item{measure}{A column of \code{performance} that has a Monte Carlo error: \code{"bias"} by default, or another such
  as \code{"coverage"}.}
\item{experiment}{The name of a simulation's experiment; by default the first.}
\item{\dots}{For \code{plot}, graphical arguments such as \code{main}, \code{xlab} and \code{xlim}. For
  \code{autoplot}, the other arguments above.}
}
\details{
Dotted lines mark an audit's tolerance, a mask's requested rate, or a ranking's critical difference. Like the tables,
and unlike the reports, these plots show groups of any size.
}
\value{\code{plot} returns the rows that it drew, invisibly. \code{autoplot} returns a ggplot.}
\examples{
\donttest{
if (fm_available()) {
  cars <- transform(mtcars, guess = 37 - 5 * wt)
  audit <- fm_audit(cars, outcome = "mpg", group = "cyl", prediction = "guess")
  plot(audit, metric = "mae", main = "Errors by number of cylinders")
  if (requireNamespace("ggplot2", quietly = TRUE)) print(ggplot2::autoplot(audit))
}
}
}
