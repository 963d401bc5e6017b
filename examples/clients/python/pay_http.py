"""Freeze and settle an order over HTTP, with the standard library. Usage: pay_http.py ORDER"""

import json
import os
import random
import sys
import time
from http import HTTPStatus
from http.client import HTTPException
from typing import NotRequired, TypedDict
from urllib.error import HTTPError
from urllib.request import Request, urlopen

TRIES = 10
TIMEOUT_SECONDS = 10
PAUSE_MAX_SECONDS = 5


class Result(TypedDict):
    status: str
    duplicate: NotRequired[bool]
    code: NotRequired[str]
    message: NotRequired[str]


class UnknownOutcomeError(Exception):
    """The operation may have been booked. Keep it, and send it again later under the same id."""


def send(operation: dict[str, str | bool]) -> Result:
    """Send one operation until the ledger answers. Every try has the same id, so one counts."""
    # A list is answered with 200 even if its operation is refused, so no result is an exception.
    request = Request(
        os.environ.get("TALLYHOLD_URL", "http://127.0.0.1:7470") + "/v1/operations",
        json.dumps([operation]).encode(),
        {"Authorization": f"Bearer {os.environ['TALLYHOLD_TOKEN']}"},
    )
    for attempt in range(TRIES):
        pause = random.uniform(0, min(PAUSE_MAX_SECONDS, 0.1 * 2**attempt))
        try:
            with urlopen(request, timeout=TIMEOUT_SECONDS) as reply:
                results: list[Result] = json.load(reply)
                return results[0]
        except HTTPError as error:
            if error.code < HTTPStatus.INTERNAL_SERVER_ERROR:
                raise  # Such as a wrong token, which waiting will not mend.
            pause += int(error.headers.get("Retry-After", 0))
            print(f"trying again after: {error}", file=sys.stderr)
        except (OSError, HTTPException) as error:
            print(f"trying again after: {error}", file=sys.stderr)
        time.sleep(pause)
    raise UnknownOutcomeError(operation["id"])


def book(operation: dict[str, str | bool]) -> None:
    result = send(operation)
    if result["status"] != "applied":
        # A refusal is final: the same id would get it again.
        sys.exit(f"{operation['id']}: {result['code']}: {result['message']}")
    print(f"{operation['id']}: {'applied before' if result.get('duplicate') else 'applied'}")


def main() -> None:
    # Ids come from your own order, so they are the same even after this program crashes.
    order = sys.argv[1]
    book({"op": "freeze", "id": order, "account": "ada", "asset": "USD", "amount": "80"})
    book(
        {
            "op": "settle",
            "id": f"{order}/fill",
            "hold": order,
            "to": "corner-cafe",
            "amount": "59.90",
            "final": True,
        }
    )


if __name__ == "__main__":
    main()
