"""Numbered pages."""

from urllib.parse import urlencode

from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.operations.operation import Call
from agentcron.entrypoints.shapes.views.common import Item, Page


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
