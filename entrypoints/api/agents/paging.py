"""Numbered pages."""

from typing import Generic, TypedDict, TypeVar
from urllib.parse import urlencode

from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.api.operation import Call
from agentcron.entrypoints.api.schemas.fields import Digits, Schema

Item = TypeVar("Item")


class PageQuery(Schema):
    page = Digits(range(1, 1_000_000 + 1), load_default=1)
    page_size = Digits(range(1, 100 + 1), load_default=20)


class Page(TypedDict, Generic[Item]):
    count: int
    next: str | None
    previous: str | None
    results: list[Item]


def wanted_slice(call: Call) -> slice:
    stop = call.query["page"] * call.query["page_size"]
    return slice(stop - call.query["page_size"], stop)


def page_of(tx: Transaction, call: Call, count: int, results: list[Item]) -> Page[Item]:
    url, number = tx.deployment.link(call.operation.path.format(**call.path)), call.query["page"]

    def link(page: int) -> str:
        return f"{url}?{urlencode(call.query | {'page': page})}"

    return {
        "count": count,
        "next": link(number + 1) if wanted_slice(call).stop < count else None,
        "previous": link(number - 1) if number > 1 else None,
        "results": results,
    }
