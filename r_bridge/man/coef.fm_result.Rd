\name{coef.fm_result}
\alias{coef.fm_result}
\alias{vcov.fm_result}
\alias{confint.fm_result}
\title{An audit's gaps as coefficients}
\description{
The gaps of one estimator, with their covariance and their intervals. A gap is a group's value of a metric minus the
reference group's. These methods need no Python, and work on a result that \code{readRDS} restored.
}
\usage{
\method{coef}{fm_result}(object, metric = NULL, estimator = NULL, target = NULL,
     complete = TRUE, \dots)
\method{vcov}{fm_result}(object, metric = NULL, estimator = NULL, target = NULL,
     complete = TRUE, \dots)
\method{confint}{fm_result}(object, parm, level = NULL, metric = NULL, estimator = NULL,
        target = NULL, \dots)
}
\arguments{
\item{object}{The result of \code{\link{fm_audit}}.}
\item{metric}{The metrics to give, such as \code{c("tpr", "fpr")}; by default all.}
\item{estimator}{One of the audit's estimators; by default the one that its report leads with, mostly \code{"aipw"}.}
\item{target}{\code{"complete_data"} or \code{"deployed"}; by default the one that the report leads with.}
\item{complete}{Whether to keep the gaps that are undefined, as \code{NA}.}
\item{parm}{The names or positions of some gaps; by default all.}
\item{level}{The confidence level that you expect. Any but the audit's is an error: give \code{conf_level} to
  \code{fm_audit}. An interval allows for skewness, few events and poor overlap, so a standard error cannot give it.}
\item{\dots}{Not used, and refused.}
}
\details{
Gaps share their reference group, and metrics share their rows, so \code{vcov} is not diagonal. It comes from the rows'
influence values on all metrics together, under the audit's sampling design. Its diagonal is the square of
\code{std_error}, and a gap with no standard error has \code{NA} throughout. Some metrics determine others, as
\code{tpr} does \code{fnr}, so the whole matrix is singular: for a joint test, choose the metrics.

In these cases \code{vcov} gives one metric at a time, and its error says so:
\itemize{
\item the estimators \code{mi}, \code{proxy_weighted} and \code{proxy_linear};
\item over 1,000 gaps for one estimator;
\item after a follow-up, between metrics that need different columns. Those that need the same have a covariance.
}
The store keeps no covariances, so \code{vcov} refuses a result of \code{\link{fm_load_run}}.
}
\value{
\code{coef} returns a vector with names such as \code{"tpr:Female"}. \code{vcov} returns a square matrix with those
names, and \code{confint} the limits from the table \code{gaps}, in two columns.
}
\examples{
\donttest{
if (fm_available()) {
  cars <- transform(mtcars, guess = 37 - 5 * wt)
  audit <- fm_audit(cars, outcome = "mpg", group = "cyl", prediction = "guess")
  print(cbind(coef(audit), confint(audit)))
  print(cov2cor(vcov(audit, c("mae", "mse"))))
}
}
}
