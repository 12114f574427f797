import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
import pytest
from threadpoolctl import threadpool_info

from fairmiss_stats import FairmissError
from fairmiss_stats.base.validation import Real, Whole
from fairmiss_stats.store.cells import CellLedger
from fairmiss_stats.studies.runner import Cell, run_cells
from fairmiss_stats.studies.study_file import Many, build, entry_of, read_study


def cells(n):
    return [Cell({"replicate": i}, batch=i // 3, payload="numbers") for i in range(n)]


def recording(seen, failing=()):
    def work(cell, context):
        seen.append(cell.spec["replicate"])
        if cell.spec["replicate"] in failing:
            raise ZeroDivisionError("on purpose")
        return {"draw": np.random.default_rng(cell.seed()).normal(size=2) + context.payload, "none": np.nan}

    return work


def texts(outcomes):
    return {key: outcome.text for key, outcome in outcomes.items()}


def test_a_failure_is_recorded_and_only_it_and_new_cells_run_again(tmp_path):
    options = {"payloads": {"numbers": 10}, "ledger": CellLedger(tmp_path / "s.duckdb")}
    first = run_cells(cells(5), recording([], failing=[1]), **options)
    assert [outcome.error for outcome in first.values()] == [None, "ZeroDivisionError: on purpose", None, None, None]
    assert {outcome.key: outcome for outcome in options["ledger"].load(list(first))} == first
    seen = []
    wider = run_cells(cells(7) * 2, recording(seen), **options)
    assert sorted(seen) == [1, 5, 6]
    assert texts(wider) == texts(run_cells(cells(7), recording([]), payloads={"numbers": 10}))
    assert len(options["ledger"].load(list(wider))) == 7


def test_an_interrupt_keeps_what_was_finished(tmp_path):
    ledger, seen = CellLedger(tmp_path / "s.duckdb"), []

    def work(cell, context):
        if len(seen) == 9:
            raise KeyboardInterrupt
        seen.append(cell.key)

    with pytest.raises(KeyboardInterrupt):
        run_cells(cells(12), work, payloads={"numbers": 0}, ledger=ledger)
    assert {outcome.key for outcome in ledger.load([cell.key for cell in cells(12)])} == set(seen)


def test_a_batch_shares_its_work():
    calls = []
    run_cells(cells(6), lambda _, context: context.once("fit", lambda: calls.append(1)), payloads={"numbers": 0})
    assert len(calls) == 2


def test_workers_use_one_thread_and_get_their_payload():
    def work(cell, context):
        return [context.payload, max(pool["num_threads"] for pool in threadpool_info()), os.getpid()]

    values = [outcome.value for outcome in run_cells(cells(6), work, payloads={"numbers": 4}, jobs=2).values()]
    assert all(value[:2] == [4, 1] and value[2] != os.getpid() for value in values)


@dataclass(frozen=True)
class Part:
    name: str
    size: Whole = 1


@dataclass(frozen=True)
class Design:
    rates: Many[Real]
    parts: Many[Annotated[Part, entry_of("parts")]] = ()
    label: str | int | None = None


def test_a_study_file_as_windows_saves_it(tmp_path):
    Path(tmp_path / "s.toml").write_bytes(b'\xef\xbb\xbfrates = 0\r\nlabel = 3\r\n[[parts]]\r\nname = "a"\r\n')
    design = build(Design, read_study(tmp_path / "s.toml")[0])
    assert design == Design((0.0,), (Part("a"),), 3)
    assert isinstance(design.rates[0], float)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"rate": [1]}, "no key 'rate'. Did you mean 'rates'"),
        ({}, "'rates' is missing"),
        ({"rates": ["0.1"]}, "'rates' takes a number, not '0.1'"),
        ({"rates": [True]}, "takes a number"),
        ({"rates": 1, "parts": [{"name": "a", "sise": 2}]}, r"\[\[parts\]\] 'a'.*Did you mean 'size'"),
        ({"rates": 1, "parts": [{"name": "a", "size": 2.5}]}, "a whole number"),
    ],
)
def test_mistakes_in_a_study_are_named(table, message):
    with pytest.raises(FairmissError, match=message):
        build(Design, table)
