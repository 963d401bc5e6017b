"""Times one peer of `cargo xtask bench-reconcile`, and prints its seconds and counts as JSON."""

import json
import sys
import time
from collections.abc import Callable

JOIN = """
select
    count(*) filter (bank.amount = ours.amount and bank.account = ours.account),
    count(*) filter (ours.reference is null),
    count(*) filter (bank.reference is null),
    count(*) filter (bank.amount <> ours.amount or bank.account <> ours.account)
from read_csv($bank, header = true, columns = $columns) as bank
full outer join read_csv($ours, header = true, columns = $columns) as ours
    on bank.reference = ours.reference
"""
COLUMNS = {"reference": "varchar", "account": "varchar", "amount": "decimal(18,2)", "date": "date"}


def join(bank: str, ours: str) -> Callable[[], list[int]]:
    """Lines that match, that only the bank has, that only we have, and that differ."""
    import duckdb

    connection = duckdb.connect()
    connection.execute("set enable_progress_bar = false")
    parameters = {"bank": bank, "ours": ours, "columns": COLUMNS}
    return lambda: list(connection.execute(JOIN, parameters).fetchall()[0])


def read_mt940(path: str) -> Callable[[], list[int]]:
    """The number of entries."""
    import mt940

    return lambda: [len(mt940.parse(path))]


def main() -> None:
    peer, *paths = sys.argv[1:]
    # Imports and connecting are not timed.
    work = join(paths[0], paths[1]) if peer == "duckdb" else read_mt940(paths[0])
    began = time.perf_counter()
    counts = work()
    print(json.dumps({"seconds": time.perf_counter() - began, "counts": counts}))


if __name__ == "__main__":
    main()
