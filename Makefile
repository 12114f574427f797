# Needs only Python 3.14+ and make. `make test` also provides R when micromamba, mamba or conda is on the PATH.
PYTHON ?= python3
CONDA ?= $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))))
# reticulate needs libpython, which conda-forge does not build for 3.15 yet.
R_PACKAGES = r-base r-mice r-reticulate r-duckdb r-survey r-missforest r-pmcmrplus r-testthat \
	r-haven r-tibble r-generics r-rpart r-bit64 r-nnet r-ranger r-parsnip r-workflows r-recipes r-survival r-proc r-riskregression \
	r-dbplyr r-ggplot2 r-glmnet r-litedown qpdf
IN_TEST_ENV = PATH="$(CURDIR)/.venv-test/bin:$$PATH"

.PHONY: report test simulations lint bench

report: .venv/ready
	.venv/bin/fairmiss-stats report adult --out report.html

test: .venv-test/ready
	$(IN_TEST_ENV) OMP_NUM_THREADS=1 python -m pytest -n auto --maxprocesses 4 --dist loadfile $(ARGS)

simulations: .venv-test/ready
	$(IN_TEST_ENV) python -m pytest -n auto benchmarks/test_coverage.py $(ARGS)

lint: .venv-test/ready
	$(IN_TEST_ENV) sh -c 'ruff check . && ruff format --check . && mypy && lint-imports'

bench: .venv-test/ready
	$(IN_TEST_ENV) python -m benchmarks.speed $(ARGS)

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet --editable .
	touch $@

.venv-test/ready: pyproject.toml Makefile
	rm -rf .venv-test
ifneq ($(CONDA),)
	$(CONDA) create --yes --quiet --prefix "$(CURDIR)/.venv-test" --override-channels --channel conda-forge \
		python=3.14 libpython pip $(R_PACKAGES)
else
	$(PYTHON) -m venv .venv-test
endif
	$(IN_TEST_ENV) sh -c 'if Rscript -e "library(mice)" >/dev/null 2>&1; then python -m pip install --quiet rpy2; fi'
	.venv-test/bin/python -m pip install --quiet --editable '.[dev]'
	touch $@
