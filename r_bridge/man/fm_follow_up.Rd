\name{fm_follow_up}
\alias{fm_follow_up}
\title{Choose which incomplete rows to chase}
\description{
Draws a random sample of the incomplete rows, aimed at one gap. Once their missing values are found,
\code{fm_audit(follow_up = plan)} gives gaps that hold however the values went missing.
}
\usage{
fm_follow_up(data, outcome = NULL, group = NULL, prediction = NULL, ...,
             budget = NULL, metric = NULL, level = NULL)
}
\arguments{
\item{data, outcome, group, prediction, ...}{As for \code{\link{fm_audit}}, with its \code{id}, \code{cost} and
  \code{seed}.}
\item{budget}{How many rows to chase, or with \code{cost} how much to spend.}
\item{metric, level}{The gap to aim at; by default the report's headline.}
}
\value{
A data frame. With a budget it has one line for each incomplete row: \code{row} (counted from 0), any \code{id},
\code{probability}, \code{chosen}, and in \code{fetch} the columns to find. Keep all of its lines. With no budget it has
the interval to expect for each of several, and the chance that the verdict would be settled.
}
\examples{
\donttest{
if (fm_available()) {
  set.seed(1)
  full <- data.frame(sex = sample(c("F", "M"), 2000, TRUE), ill = rbinom(2000, 1, 0.4))
  full$flagged <- ifelse(runif(2000) < 0.8, full$ill, 1 - full$ill)
  known <- transform(full, ill = ifelse(runif(2000) < 0.2 + 0.4 * ill, NA, ill))
  plan <- fm_follow_up(known, "ill", "sex", "flagged", budget = 200, metric = "tpr")
  chased <- plan$row[plan$chosen] + 1
  known$ill[chased] <- full$ill[chased]
  fm_audit(known, "ill", "sex", "flagged", follow_up = plan)
}
}
}
