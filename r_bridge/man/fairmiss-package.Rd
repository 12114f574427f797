\name{fairmiss-package}
\alias{fairmiss}
\alias{fairmiss-package}
\docType{package}
\title{Fairness audits when data are missing}
\description{
Is a model fair in the whole population, and could the missing data overturn that? The Python package
fairmiss-stats computes the answer; this package converts your data and presents the result. Set it up with
\code{\link{fm_install}}, and start with \code{\link{fm_audit}} or \code{vignette("fairmiss")}.
}
\section{Data}{
Wherever a function takes \code{data}, it takes any of these:
\itemize{
\item a data frame or tibble;
\item a lazy \code{tbl} of dbplyr's, which is fetched whole. Arrange its rows if the result must repeat exactly;
\item the path of a text, Parquet, Excel, SPSS, Stata, SAS or R file;
\item the name of a data set or mask in the store, which is a DuckDB file (see \code{\link{fm_save}});
\item \code{"adult"}, the Adult data of Becker and Kohavi (UCI Machine Learning Repository, CC BY 4.0).
}

Every kind of \code{NA} is missing, as are \code{NaN}, an \code{NA} level of a factor, and haven's tagged and
user-defined missing values. The text \code{"NA"} is not. A labelled column is categorical if every value has a
label, and its labels are then its levels; otherwise it stays numeric, with a warning. A column that holds lists or a
matrix is left out, with a warning.

Columns may be named by a formula that only lists them, such as \code{~sex + race}. One that computes or takes away,
such as \code{~I(1/prob)}, is refused.
}
\section{Conditions}{
A mistake that you can mend is an error of class \code{fairmiss_error}, and something to know about a result is a
warning of class \code{fairmiss_warning}.
}
\section{Random numbers}{
Results depend on the argument \code{seed} only. R's random state is neither read nor changed.
}
\keyword{package}
