\name{fm_install}
\alias{fm_install}
\alias{fm_available}
\title{Install or find the Python side}
\description{
\code{fm_install} installs the Python package fairmiss-stats in the virtual environment \code{r-fairmiss_stats},
which later sessions find by themselves. Run it again to upgrade. To use a Python that has the package already, set
the environment variable \code{RETICULATE_PYTHON} to its path instead.
}
\usage{
fm_install(source, python = NULL, r_mice = FALSE)
fm_available()
}
\arguments{
\item{source}{The project's folder, a wheel built from it, or its git URL.}
\item{python}{The Python, 3.14 or later, to make the environment from. By default reticulate looks for one.}
\item{r_mice}{Also install rpy2, which the imputer \code{"r-mice"} needs. On Linux that takes a C compiler.}
}
\details{
An R session can load only one Python. If reticulate has started another, restart R.
}
\value{
\code{fm_install} returns the path of the environment's Python, invisibly. \code{fm_available} starts Python and
says whether it has fairmiss-stats in this package's version.
}
\examples{
\dontrun{
fm_install("~/fairmiss-stats")
}
\donttest{
fm_available()
}
}
