"""Wall time, CPU time and peak memory of one process."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PROGRAM = Path(sys.executable).with_name("fairmiss-stats")


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float
    cpu_seconds: float


def run(command, folder, repeats=1):
    """The best of `repeats`. A process that prints `seconds: X` last has timed the part that counts."""
    costs = []
    env = os.environ | {"PYTHONPATH": str(ROOT), "RETICULATE_PYTHON": sys.executable, "R_LIBS": str(folder)}
    for _ in range(repeats):
        with tempfile.TemporaryFile("w+") as output:
            start = time.perf_counter()
            process = subprocess.Popen(list(map(str, command)), cwd=folder, env=env, stdout=output, stderr=output)
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - start
            output.seek(0)
            printed = output.read()
        if status:
            raise RuntimeError(f"{command} failed:\n{printed}")
        _, timed, figure = printed.rpartition("seconds: ")
        megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        costs.append(Cost(float(figure.split()[0]) if timed else seconds, megabytes, usage.ru_utime + usage.ru_stime))
    return min(costs, key=lambda cost: cost.seconds)


def cli(arguments, folder, repeats=1):
    return run([PROGRAM, *(arguments.split() if isinstance(arguments, str) else arguments)], folder, repeats)


def python(setup, timed, folder, repeats=1):
    code = f"{setup}\nimport timeit\nprint('seconds:', min(timeit.repeat(lambda: {timed}, number=1, repeat={repeats})))"
    return run([sys.executable, "-c", code], folder)


def r(setup, timed, folder, repeats=1):
    code = f"{setup}\ncat('seconds:', min(replicate({repeats}, system.time({timed})[['elapsed']])))"
    Path(folder, "timed.R").write_text(code)
    return run(["Rscript", "timed.R"], folder)
