"""Makes every form safe to submit twice, as a double click or a reload does.

A browser shows only the answer to the second request. So the answer is kept with the form's
effect, in one commit, and a repeat gets that same answer and changes nothing.
"""

from collections.abc import Callable

from agentcron.core.storage import ledger
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.console.exchange import Answer, Exchange
from agentcron.entrypoints.console.forms import Fields

# Short, because an answer may hold a secret that is to be shown once.
ANSWER_KEPT_SEC = 10 * 60


def answer_once(
    tx: Transaction, exchange: Exchange, form: Fields, act: Callable[[Transaction], Answer]
) -> Answer:
    """A repeat has the same address and fields. One field is the CSRF token, which is new each
    time that a page is shown, so the same button on a fresh page acts again.
    """
    key = tx.deployment.fingerprint(f"{form.digest()}\n{exchange.req.relative_uri}")

    def first_time() -> ledger.Outcome:
        answer = act(tx)
        return ledger.Outcome(answer.status, answer._asdict())

    outcome, _ = ledger.once(tx, "console", key, [], first_time, kept_sec=ANSWER_KEPT_SEC)
    return Answer(**outcome.body)
