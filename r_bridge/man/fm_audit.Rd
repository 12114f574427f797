\name{fm_audit}
\alias{fm_audit}
\title{Audit a model's fairness}
\description{
Estimates each group's error rates and the gaps between groups in the whole population, corrected for incomplete
rows, and bounds what the missing data could hide. No file is written.
}
\usage{
fm_audit(data, outcome = NULL, group = NULL, prediction = NULL,
         threshold = NULL, model = NULL, learner = NULL, imputer = NULL,
         features = NULL, covariates = NULL, positive = NULL,
         reference = NULL, cuts = NULL, estimators = NULL,
         propensity = NULL, imputations = 20, engine = "mice",
         completions = NULL, weights = NULL, strata = NULL, cluster = NULL,
         tolerance = NULL, conf_level = 0.95, outcome_range = NULL,
         pseudo_dimension = NULL, total_variation = 0, rehearse = FALSE,
         seed = 0, where = NULL, query = NULL, na = NULL, db = NULL,
         lower_is_positive = NULL, keep_levels = NULL, min_cell = 5,
         encoding = NULL, skip = NULL, names = NULL,
         predicted_positive = NULL, group_probabilities = NULL,
         count = NULL, min_ratio = 0.8, unseen_rate = NULL,
         baseline = NULL, time = NULL, horizon = NULL, tolerances = NULL,
         follow_up = NULL, id = NULL, cost = NULL,
         by = NULL, label = NULL, fail_on = NULL, criterion = NULL,
         subcluster = NULL, fpc = NULL, lonely_psu = NULL,
         replicate_weights = NULL, replicate_type = NULL, fay_rho = NULL,
         replicate_scale = NULL, replicate_mse = NULL, replicate_df = NULL)
}
\arguments{
\item{data}{A data frame, lazy \code{tbl}, file or stored name (see \link{fairmiss}); a design from the survey package; or
  a \code{mids}, which gives both the data and \code{completions}.}
\item{outcome}{The name of the outcome column, or a \code{Surv}: see Censored outcomes. Without it, the decisions
  alone are audited.}
\item{group}{The name of the sensitive column, or several names for their intersections. Results keep the order of a
  factor's levels.}
\item{prediction}{The name of a column of predicted classes, scores or values.}
\item{threshold}{The score at or above which the positive class is predicted; 0.5 for probabilities. With
  \code{"median"}, the scores above the median are positive.}
\item{model}{A fitted model with a \code{predict} method, or a function of a data frame. See Models.}
\item{learner}{With neither of those, what to train and score out of fold: \code{"xgboost"} (the default),
  \code{"forest"}, \code{"logistic"} or \code{"svm"}.}
\item{imputer}{What fills the holes in a row before the deployed model or learner scores it: see
  \code{\link{fm_impute}}. By default \code{"none"} for a model and \code{"mean-mode"} for a learner.}
\item{features}{The columns that the model reads. By default those of its formula, or for a learner all that have no
  other role.}
\item{covariates}{The columns that may explain which rows are incomplete. By default all other columns
  are used, with or without holes.}
\item{positive}{The outcome's positive class, or several. Not needed for 0/1, logical or yes/no outcomes, or with a binomial
  model, whose event or second level it then is.}
\item{reference}{The group that the others are compared with; by default the largest.}
\item{cuts}{Cut points for numeric group columns, as in \code{list(age = c(30, 50))}.}
\item{estimators}{Any of \code{"complete_case"}, \code{"ipw"}, \code{"aipw"} and \code{"mi"}: see Estimators. By default the
  first three, and also \code{"mi"} if there are \code{completions}.}
\item{propensity}{The model of a row's being usable (\code{"logistic"}, \code{"forest"}, \code{"svm"} or
  \code{"xgboost"}), or known probabilities as a column's name or a vector.}
\item{imputations, engine}{For \code{"mi"}: how many completions to draw, and with \code{"mice"} or \code{"r-mice"}.}
\item{completions}{For \code{"mi"}: a \code{mids} or a list of completed data frames, to use instead of new draws.}
\item{weights, strata, cluster}{The names of the survey design's columns.}
\item{subcluster, fpc}{The columns of later stages' units, and of each stage's population size or sampling fraction.}
\item{lonely_psu}{The rule for a stratum with one unit. \code{"fail"} is an error, \code{"adjust"} measures it from the
  overall mean, \code{"average"} gives it the other strata's mean variance, and \code{"certainty"} and \code{"remove"}
  add nothing for it. The default is \code{"fail"}, or for a survey design \code{getOption("survey.lonely.psu")}.}
\item{replicate_weights}{The columns of replicate weights, or one regular expression for their names.}
\item{replicate_type, fay_rho}{\code{"JK1"}, \code{"JKn"}, \code{"JK2"}, \code{"BRR"}, \code{"Fay"} (with its factor in
  \code{fay_rho}), \code{"ACS"}, \code{"successive-difference"} or \code{"bootstrap"}. By default the type is told from
  the weights, and asked for where it cannot be.}
\item{replicate_scale, replicate_mse, replicate_df}{The multiplier of each replicate's squared deviation (survey's
  \code{scale} times \code{rscales}); whether deviations are from the full sample's estimate, not the replicates' mean;
  and the degrees of freedom. By default the first two follow from the type, and the last is the weights' rank less 1.}
\item{tolerance}{The largest gap that counts as fair; 0.05 for classification, and none for regression.}
\item{conf_level}{The confidence level of the intervals.}
\item{outcome_range}{The least and greatest possible value of a numeric outcome, for the worst-case bounds.}
\item{pseudo_dimension, total_variation}{For the \code{uniform} bound on a gap's error, which holds for a whole class of
  models: the class's pseudo-dimension, and the total variation distance that you allow between the weighted complete
  rows and all rows.}
\item{rehearse}{Test the estimators by putting holes like the real ones in the complete rows: \code{TRUE}, or a
  number of replicates. Adds the table \code{rehearsal}.}
\item{seed}{The seed of every random step.}
\item{where}{An SQL condition that rows must meet, such as \code{"age >= 18"}.}
\item{query}{An SQL \code{SELECT} from the table \code{data}, to derive columns.}
\item{na}{Codes that mean missing: a vector for all columns, or a list named by column.}
\item{db}{The store in which to look for a stored name. To save the result, use \code{\link{fm_save}}.}
\item{lower_is_positive}{\code{TRUE} if a score under \code{threshold} predicts the positive class. \code{FALSE}
  confirms that a high one does.}
\item{keep_levels}{Levels such as \code{"Unknown"} that are to be audited as groups. By default they count as an unknown
  group.}
\item{min_cell}{Reports hide the figures of fewer people than this. The result's tables keep them.}
\item{encoding, skip, names}{For a text file: its encoding, if not UTF-8; the number of lines to leave out at the
  top, or a range such as \code{"2-3"}; and the column names, for a file that has no header.}
\item{predicted_positive}{The positive levels of a prediction such as Low, Medium and High.}
\item{group_probabilities}{For groups that are known only as probabilities, the column of each level, as in
  \code{c(Black = "p_black")}. What is left of 1 is the level \code{(other)}.}
\item{count}{The name of a column with the number of people that each row stands for.}
\item{min_ratio}{The least ratio of two groups' rates that counts as fair.}
\item{unseen_rate}{\code{"lower"} or \code{"higher"}: adds bounds that take the positive outcome to be no more, or no
  less, common where it is unseen.}
\item{by}{The name of a column, such as a month or a site. Adds the tables \code{slices}, with the gaps within each of
  its values, and \code{slice_tests}, which tests whether they differ.}
\item{label}{A name for the run, in its report and in the store.}
\item{fail_on}{\code{"outside"} or \code{"undetermined"}. If a criterion has that verdict or a worse one, or cannot be
  judged, an error of class \code{fairmiss_gate_error} is signalled. Its \code{audit} is the result, and its
  \code{failures} the verdicts.}
\item{criterion}{The criteria that \code{fail_on} judges. By default, all the parity criteria.}
\item{baseline}{The name of a column of an earlier model's predictions, in the same form. Adds the table
  \code{changes}: each gap less the baseline's, on the same rows.}
\item{time}{The name of the column of times to the event or to censoring. The outcome is then 0 where censored.}
\item{horizon}{The time by which the event is predicted, for \code{time}, a \code{Surv} or a \code{coxph} model.}
\item{tolerances}{The largest fair gap in a metric of scores, on its own scale, as in
  \code{c(auc = 0.03, observed_expected = 0.1)}.}
\item{follow_up}{The plan from \code{\link{fm_follow_up}}, or its file, once its chosen rows have been filled in. The
  estimator \code{follow_up} then leads.}
\item{id, cost}{For a follow-up plan: the names of the columns that identify a row, and give the cost of chasing it.}
}
\section{Estimators}{
\describe{
\item{\code{complete_case}}{Drops every incomplete row.}
\item{\code{ipw}}{Weights each usable row by the inverse of its chance of being usable, given the covariates.}
\item{\code{aipw}}{Adds a model of the missing values, and is right if either model is. The report leads with it.}
\item{\code{mi}}{Imputes several times, and pools by Rubin's rules.}
}
The last three assume that values are missing at random, given the covariates. Gaps are never adjusted for those.
}
\section{Metrics and verdicts}{
Predicted classes have \code{accuracy}, \code{selection_rate} (the share predicted positive), \code{tpr}, \code{fpr} and
\code{fnr} (the true positive, false positive and false negative rates), \code{ppv} and \code{npv} (the predictive
values) and \code{f1}. A score adds \code{auc}, and a probability also \code{brier}, \code{observed_expected},
\code{calibration_slope} and \code{net_benefit}. A numeric outcome has errors such as \code{mae} and \code{mse}.

A gap's verdict is \code{within} if its whole interval is within the tolerance, \code{outside} if the interval is beyond
it, and otherwise \code{undetermined}. Its \code{note} says when the data are too thin for a verdict.
}
\section{Models}{
The model is called on rows of \code{data}, with their R classes, and also on imputed rows and on trial values of the
missing features. Models with a link function are scored on the scale of the response. A model of a
transformed numeric outcome, such as \code{log(y)}, is refused, also from ranger, parsnip or a workflow.
\code{predict} may return classes, numbers, or one column of probabilities for each class. For any other model, pass a function that takes a
data frame and returns one of those, and name its \code{features}.

A single probability is that of the second level for a binomial model or \code{nnet}, and that of the event for a
response such as \code{I(y == 2)}. Where the model does not show which class its score stands for, it is refused until
you give \code{lower_is_positive}. A function's score is taken to be for the positive class.

ranger forests, parsnip fits and workflows name their own features. So do glmnet fits, whose matrix is made again from
its column names: each must be a column of \code{data}, a level's indicator or a product of those, as
\code{model.matrix} names them. A \code{cv.glmnet} is scored at \code{lambda.1se}, and a \code{glmnet} must have one
\code{lambda}. Scaling that was done before the fit cannot be seen, so do the same to \code{data}.

A model is audited on the rows that you give it. If it was fitted to them, its error rates are optimistic.
}
\section{Censored outcomes}{
With a data frame or a design and a \code{horizon}, \code{outcome} may be the name of a \code{Surv} column, a
\code{Surv} with one entry for each row, or a formula such as \code{~Surv(time, status)} or
\code{Surv(time, status) ~ 1}. It must be right-censored. If its status is a factor, the events compete and
\code{positive} names the one that is predicted.

The columns that it was made from are no covariates: those that its formula or call names, and those that restate its
time or status. Remove any other column that was recorded during follow-up, or name the \code{covariates}.

A \code{coxph} model is scored by its risk of the event by the horizon, one minus the survival that \code{survfit}
gives. Its response is the default outcome. Strata, splines, weights and offsets are supported. Time-varying, frailty
and multi-state fits are refused, as is a horizon beyond the model's follow-up. A fit with strata or an offset needs
its data to be where they were, or \code{model = TRUE}. For any other survival model, pass a function that gives the
risk. A classifier is taken to predict the event by the horizon.
}
\section{Survey designs}{
A design from \code{svydesign} or \code{svrepdesign} gives the weights, stages, finite-population corrections, replicate
weights and any calibration. Complete-case standard errors are those of \code{survey::svyby}, also for a subpopulation
chosen by \code{subset} or \code{where}. Two-phase, PPS and database-backed designs are refused, as is a calibration
within clusters.
}
\value{
An \code{fm_audit}: a list of data frames, with the \link[=fm_result]{usual methods},
\link[=coef.fm_result]{those of a model} and \link[=plot.fm_audit]{plots}. The main tables are:
\item{rates}{Each metric in each group, by estimator, with its interval.}
\item{gaps}{Each group's rate minus the reference group's, with a verdict against the tolerance.}
\item{parity}{The largest gap under each fairness criterion, with simultaneous intervals.}
\item{ratios}{Each group's rate over the reference group's.}
\item{impact}{Each group's selection rate over the highest, for each group column and their intersection, with its
  range over every assignment of the people of unknown group.}
\item{bounds, sensitivity, tipping}{What the gaps could be if values are not missing at random.}
\item{calibration, thresholds}{For a score: its calibration curves, and the rates at other thresholds.}
\item{ledger}{Every row, counted as usable or by the reason that it is not.}
\item{diagnostics}{Tests, effective sample sizes and the terms of the bounds.}
The column \code{target} is \code{complete_data} (had nothing been missing) or \code{deployed} (the model as it runs,
holes and all).
}
\examples{
\donttest{
if (fm_available()) {
  adult <- fm_read("adult")
  fit <- glm(income ~ age + education_num + workclass, binomial,
             droplevels(adult[1:20000, ]))
  test <- adult[20001:22000, c("income", "sex", "age", "education_num", "workclass")]
  audit <- fm_audit(test, outcome = "income", group = "sex", model = fit,
                    imputer = "mean-mode")
  print(audit)
  print(subset(audit$gaps, metric == "tpr"))
  plot(audit)
}
}
}
