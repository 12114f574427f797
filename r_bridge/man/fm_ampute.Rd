\name{fm_ampute}
\alias{fm_ampute}
\title{Remove values by a known mechanism}
\description{Chooses cells to remove, and returns the data without them beside the mask.}
\usage{
fm_ampute(data, mechanism, rate = NULL, group = NULL, level = NULL,
          related = NULL, predictive = NULL, outcome = NULL, edges = NULL,
          columns = NULL, coefficients = NULL, intercept = NULL,
          covariates = NULL, seed = 0, name = NULL, db = NULL, where = NULL,
          na = NULL,
          encoding = NULL, skip = NULL, names = NULL)
}
\arguments{
\item{data}{A data frame or lazy \code{tbl}; the path of a file; or the name of a data set in the store. See
  \link{fairmiss} for how each is read.}
\item{mechanism}{\code{"mcar"}, \code{"mar"}, \code{"mnar"}, \code{"ws-mar"}, \code{"ws-mnar"}, \code{"ss-mar"},
  \code{"ss-mnar"}, \code{"logistic"} or \code{"mimic"}. See Mechanisms.}
\item{rate}{The rate of removal, from 0 to 1.}
\item{group, level}{The sensitive column, and the level or levels whose rows lose values.}
\item{related, predictive}{The columns that those rows lose first, and the columns that rows with such a hole then
  lose: names, or how many to choose by mutual information.}
\item{outcome}{The outcome column, from which to choose the predictive ones.}
\item{edges}{A causal graph to read both sets from: a file, data frame or matrix of parents and children.}
\item{columns}{For \code{"mcar"} and \code{"logistic"}, the columns that lose values.}
\item{coefficients, intercept}{For \code{"logistic"}, the log odds of a row's staying complete, as in
  \code{c(age = 0.1, "sex=Female" = -1)}. Give either the intercept or the rate.}
\item{covariates}{For \code{"mimic"}, the columns on which the data's real holes depend.}
\item{seed}{The seed of the draw.}
\item{name, db}{With a name, the mask and its data are also saved in the store \code{db}.}
\item{where}{An SQL condition that rows must meet, such as \code{"age >= 18"}.}
\item{na}{Codes that mean missing: a vector for all columns, or a list named by column.}
\item{encoding, skip, names}{For a text file: its encoding, if not UTF-8; the number of lines to leave out at the
  top, or a range such as \code{"2-3"}; and the column names, for a file that has no header.}
}
\section{Mechanisms}{
\describe{
\item{\code{mcar}}{Each cell of \code{columns} is removed with probability \code{rate}, in all rows.}
\item{\code{mar}}{Each \code{related} cell is removed with probability \code{rate}, in the rows of \code{level}.}
\item{\code{ws-mar}}{As \code{mar}. A row that lost a cell then loses each \code{predictive} one with that probability.}
\item{\code{ss-mar}}{As \code{mar}. A row that lost a cell then loses all \code{predictive} ones.}
\item{\code{mnar}, \code{ws-mnar}, \code{ss-mnar}}{The same cells, with the group withheld from imputers and learners.}
\item{\code{logistic}}{A row stays complete by a logistic model, or else loses all of \code{columns}.}
\item{\code{mimic}}{The table's real patterns of holes are imposed on its complete rows.}
}
}
\value{
An \code{fm_mask}, with the \link[=fm_result]{usual methods}:
\item{data}{The data with the cells removed, and its classes and labels kept. Under the \code{mnar} mechanisms its
  attribute \code{fairmiss_withheld} keeps the group from this package's imputers and learners.}
\item{missing}{A logical data frame, true where a cell was removed.}
\item{rates}{The achieved rates, overall and by group.}
\item{probabilities}{Each row's true probability of losing nothing.}
}
\examples{
\donttest{
if (fm_available()) {
  mask <- fm_ampute(iris, "ss-mar", rate = 0.3, group = "Species", level = "setosa",
                    related = "Petal.Width", predictive = "Sepal.Length", seed = 1)
  print(colSums(is.na(mask$data)))
  plot(mask)
}
}
}
