"""Drives a server with redis-py. Its port is the argument; ada has 1,000 USD."""

import os
import sys
from typing import Any

import redis

TRANSFERS = 20_000


def check(client: Any, name: str) -> None:
    """Pay bo 200 in one default pipeline, which is a MULTI and an EXEC."""
    pipeline = client.pipeline()
    for number in [*range(TRANSFERS), 0]:
        pipeline.execute_command("TRANSFER", f"{name}-{number}", "ada", "bo", "USD", "0.01")
    pipeline.execute_command("FREEZE", f"{name}-large", "ada", "USD", 5000)
    pipeline.execute_command("BALANCE", "bo", "USD")
    *applied, duplicate, refusal, balance = pipeline.execute(raise_on_error=False)

    assert applied == [b"OK"] * TRANSFERS
    assert duplicate == b"DUPLICATE"
    assert str(refusal).startswith("INSUFFICIENT_FUNDS"), refusal
    assert balance == client.execute_command("BALANCE", "bo", "USD"), balance
    assert client.ping()
    assert client.info()["loading"] == 0


def main() -> None:
    port, token = int(sys.argv[1]), os.environ["TALLYHOLD_TOKEN"]
    check(redis.Redis("127.0.0.1", port, password=token), "default")
    check(redis.Redis("127.0.0.1", port, password=token, protocol=2, client_name="old"), "resp2")
    try:
        redis.Redis("127.0.0.1", port, password="wrong").ping()
    except redis.AuthenticationError:
        return
    sys.exit("a wrong password was accepted")


if __name__ == "__main__":
    main()
