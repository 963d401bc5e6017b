"""Freeze and settle an order with redis-py. Usage: pay_redis.py ORDER"""

import os
import random
import sys
import time

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

TRIES = 10
TIMEOUT_SECONDS = 10
PAUSE_MAX_SECONDS = 5


class UnknownOutcomeError(Exception):
    """The operation may have been booked. Keep it, and send it again later under the same id."""


def send(ledger: redis.Redis, *command: str) -> str:
    """Send one command until the ledger answers. Every try has the same id, so one counts."""
    for attempt in range(TRIES):
        try:
            return str(ledger.execute_command(*command))  # type: ignore[no-untyped-call]
        except redis.AuthenticationError:
            raise  # A kind of ConnectionError, but one that waiting will not mend.
        except (redis.ConnectionError, redis.TimeoutError) as error:
            print(f"trying again after: {error}", file=sys.stderr)
        except redis.ResponseError as error:
            if not str(error).startswith("UNAVAILABLE"):
                raise
            print(f"trying again after: {error}", file=sys.stderr)
        time.sleep(random.uniform(0, min(PAUSE_MAX_SECONDS, 0.1 * 2**attempt)))
    raise UnknownOutcomeError(command[1])


def book(ledger: redis.Redis, *command: str) -> None:
    try:
        reply = send(ledger, *command)
    except redis.ResponseError as refusal:
        # A refusal is final: the same id would get it again.
        sys.exit(f"{command[1]}: {refusal}")
    print(f"{command[1]}: {'applied before' if reply == 'DUPLICATE' else 'applied'}")


def main() -> None:
    ledger = redis.Redis.from_url(
        os.environ.get("TALLYHOLD_REDIS_URL", "redis://127.0.0.1:7471"),
        password=os.environ["TALLYHOLD_TOKEN"],
        socket_timeout=TIMEOUT_SECONDS,
        decode_responses=True,
        # The client's own retries would be safe too, but they do not know of UNAVAILABLE.
        retry=Retry(NoBackoff(), 0),
    )
    # Ids come from your own order, so they are the same even after this program crashes.
    order = sys.argv[1]
    book(ledger, "FREEZE", order, "ada", "USD", "80")
    book(ledger, "SETTLE", f"{order}/fill", order, "corner-cafe", "59.90", "FINAL")


if __name__ == "__main__":
    main()
