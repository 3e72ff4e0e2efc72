"""A run's result: what the agent answered. It is sealed, and stored apart from the job."""

from typing import NamedTuple

import msgspec

from agentcron.core.ports.cipher import Sealed
from agentcron.core.storage.sealing import seal_text, unseal_text
from agentcron.core.storage.table import Stored, Table
from agentcron.core.storage.transaction import Transaction

MAX_RESULT_BYTES = 256 * 1024
MAX_STDERR_BYTES = 32 * 1024
_GAP = "\n[…]\n"


class Usage(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None


NO_USAGE = Usage()


class Answer(NamedTuple):
    """A result in the clear."""

    text: str
    truncated: bool = False
    exit_code: int | None = None
    stderr: str = ""
    usage: Usage = NO_USAGE


class StoredResult(Stored, kw_only=True):
    text: Sealed | None = None
    truncated: bool = False
    exit_code: int | None = None
    stderr: Sealed | None = None
    usage: Usage = NO_USAGE
    expires_at_ms: int


RESULTS = Table("results", StoredResult, expiry=lambda result: result.expires_at_ms)


def save_result(tx: Transaction, job_id: str, run_id: str, answer: Answer) -> None:
    text = shortened(answer.text, MAX_RESULT_BYTES)
    result = StoredResult(
        text=seal_text(tx, text),
        truncated=answer.truncated or text != answer.text,
        exit_code=answer.exit_code,
        stderr=seal_text(tx, shortened(answer.stderr, MAX_STDERR_BYTES)),
        usage=answer.usage,
        expires_at_ms=tx.now_ms + tx.policy.retention_ms,
    )
    tx.put(RESULTS, run_id, result, scope=job_id)


def find_result(tx: Transaction, job_id: str, run_id: str) -> Answer | None:
    if (it := tx.get(RESULTS, run_id, scope=job_id)) is None:
        return None
    text, stderr = unseal_text(tx, it.text), unseal_text(tx, it.stderr)
    return Answer(text, it.truncated, it.exit_code, stderr, it.usage)


def shortened(text: str, max_bytes: int) -> str:
    """The text or, if it is too long, its start and its end with a mark between them."""
    data = text.encode()
    if len(data) <= max_bytes:
        return text
    half = (max_bytes - len(_GAP.encode())) // 2
    return data[:half].decode(errors="ignore") + _GAP + data[-half:].decode(errors="ignore")
