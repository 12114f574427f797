\name{fm_compare}
\alias{fm_compare}
\alias{fm_simulate}
\title{Run a study}
\description{
\code{fm_compare} crosses imputers, interventions and learners under simulated missingness. \code{fm_simulate}
measures the bias and coverage of the audit's estimators against a known truth.
}
\usage{
fm_compare(study, db = NULL, data_dir = NULL, jobs = 1, scheduler = NULL,
           quiet = FALSE)
fm_simulate(study, quick = FALSE, db = NULL, data_dir = NULL, jobs = 1,
            scheduler = NULL, quiet = FALSE)
}
\arguments{
\item{study}{The path of a TOML study file, or a list of its keys, in which \code{data} may be a data frame. The
  keys are listed below.}
\item{quick}{Run the study's short form: 5 replicates, or the keys in its list \code{quick}.}
\item{db}{A store to resume from and save to. Without one, nothing is written.}
\item{data_dir}{The folder that the study's paths are relative to; by default the study file's.}
\item{jobs}{The number of worker processes; -1 for all cores.}
\item{scheduler}{The address of a Dask cluster to run on.}
\item{quiet}{Do not print the plan.}
}
\section{Keys of a comparison}{
Complete rows are split into folds. In each, values are removed from the training and the test rows, the imputer and the
learner are fitted, and the test rows are scored. Every combination of these vectors is run:
\describe{
\item{\code{mechanisms}}{Required: names as in \code{\link{fm_ampute}}.}
\item{\code{train_rates}, \code{test_rates}}{Required: rates of removal, from 0 to 1.}
\item{\code{imputers}}{Names as in \code{\link{fm_impute}}; by default \code{"mean-mode"}. \code{"none"} leaves the holes
  to the learner.}
\item{\code{learners}}{\code{"xgboost"} (the default), \code{"forest"}, \code{"logistic"} or \code{"svm"}.}
\item{\code{interventions}}{\code{"none"} (the default); \code{"reweight"}, in which the level's rows with holes count
  double; \code{"eo-postprocess"}, thresholds for equalized odds; \code{"mra"}, which trains on masked copies of rows
  too; or \code{"pattern-thresholds"}, a threshold for each pattern of holes.}
}
\code{folds} (5), \code{seed} (0) and \code{name} are single values. \code{datasets} is a list of lists, each with:
\describe{
\item{\code{data}, \code{query}, \code{na}}{The table, as in \code{\link{fm_read}}.}
\item{\code{name}, \code{credit}}{Its name and source, for the report.}
\item{\code{outcome}, \code{positive}, \code{group}, \code{features}}{As in \code{\link{fm_audit}}.}
\item{\code{level}, \code{related}, \code{predictive}, \code{edges}, \code{coefficients}}{As in \code{fm_ampute}.
  \code{level} is required.}
\item{\code{cluster}}{A column whose rows with one value share a fold.}
\item{\code{expected}}{The columns that \code{mra} and \code{pattern-thresholds} prepare for; by default those removed.}
}
}
\section{Keys of a simulation}{
Samples are drawn from a population, lose values, and are audited.
\describe{
\item{\code{population}}{A generated one: \code{"classification"}, \code{"regression"}, \code{"quadratic"} or
  \code{"wide"}. \code{pool} is its number of rows (200,000), \code{centre} its features' mean, and \code{distances}
  how far apart its groups lie.}
\item{\code{data}, \code{query}, \code{na}, \code{credit}}{Or a table, whose complete rows are the population. With
  \code{standardise}, its numeric features are scaled.}
\item{\code{outcome}, \code{positive}, \code{group}, \code{reference}, \code{features}, \code{prediction},
  \code{threshold}, \code{learner}, \code{conf_level}, \code{imputations}}{As in \code{fm_audit}.}
\item{\code{scoring}}{\code{"fixed"} (the default) trains the learner once, on \code{training_rows} (2,000) other rows.
  \code{"out_of_fold"} and \code{"in_sample"} train it on each sample.}
\item{\code{mechanisms}}{A list of lists, each with arguments of \code{fm_ampute}.}
\item{\code{estimators}}{Names as in \code{fm_audit}.}
\item{\code{sizes}, \code{ratios}}{Sample sizes, which are required, and rows of the reference group for each other row.
  With \code{count = "complete"} they count expected complete cases.}
\item{\code{metrics}}{The gaps to summarise; by default \code{"accuracy"} or \code{"mae"}.}
\item{\code{replicates}, \code{seed}, \code{name}, \code{description}}{By default 100 samples for each setting, and seed 0.}
\item{\code{experiments}}{A list of several designs. Each takes the keys that it lacks from the study.}
}
}
\value{
A list of data frames with the \link[=fm_result]{usual methods}. An \code{fm_comparison} has \code{scores},
\code{group_scores}, \code{standings}, \code{curves} and \code{failures}. An \code{fm_simulation} has
\code{performance}, \code{replicates} and \code{slopes}.
}
\examples{
\donttest{
if (fm_available()) {
  comparison <- fm_compare(list(
    datasets = list(list(data = fm_read("adult")[1:1000, ], name = "adult",
                         outcome = "income", positive = ">50K", group = "sex",
                         level = "Female", related = "relationship",
                         predictive = "age")),
    mechanisms = "ss-mar", train_rates = 0, test_rates = 0.3, folds = 2,
    interventions = c("none", "reweight"), learners = "logistic"
  ))
  print(comparison$standings)

  simulation <- fm_simulate(list(
    population = "classification", learner = "logistic", pool = 5000,
    mechanisms = list(list(mechanism = "mcar", rate = 0.3)),
    sizes = 500, replicates = 5, estimators = "complete_case"
  ))
  print(summary(simulation))
}
}
}
