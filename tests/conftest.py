"""Fixtures for what a machine may lack. Each skips with the reason, or fails under CI=true."""

import gc
import importlib.util
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

from fairmiss_stats.cli import main

ROOT = Path(__file__).resolve().parents[1]

gc.set_threshold(50_000)  # as the command does

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")


def unavailable(reason):
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)


@pytest.fixture(scope="session")
def shared_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        unavailable("the public data sets are not in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def rscript(tmp_path_factory):
    """Runs R code with string arguments (`commandArgs(TRUE)`), and returns what it printed."""
    if shutil.which("Rscript") is None or importlib.util.find_spec("rpy2") is None:
        unavailable("R and rpy2 are not installed; `make test` provides them when micromamba, mamba or conda is found")
    python = Path(sys.executable)
    if Path(sys.prefix, "conda-meta").is_dir():
        # reticulate would spend seconds of each session on activating conda. `fm_install` makes a venv too.
        folder = tmp_path_factory.mktemp("venv")
        venv.create(folder, system_site_packages=True, symlinks=True)
        python = folder / "bin" / "python"

    def run(code, *args):
        env = {**os.environ, "RETICULATE_PYTHON": str(python)}
        command = ["Rscript", "-e", 'source(file("stdin"))', *map(str, args)]
        done = subprocess.run(command, input=code, capture_output=True, text=True, env=env)
        if "there is no package called" in done.stderr:
            unavailable(done.stderr)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="session")
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if path is None:
        unavailable("Chromium is not on the PATH")
    return path


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs `fairmiss-stats` with these arguments in an empty folder, and checks its exit code."""
    monkeypatch.chdir(tmp_path)

    def run(*args, exit_code=0):
        result = CliRunner().invoke(main, [str(arg) for arg in args], catch_exceptions=False)
        assert result.exit_code == exit_code, result.output
        return result

    return run
