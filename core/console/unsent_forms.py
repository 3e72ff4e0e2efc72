"""What someone had typed when their sign-in proved stale, kept until they have signed in again."""

import json

from agentcron.core.base.identifiers import digest
from agentcron.core.base.instants import HOUR_MS
from agentcron.core.console.sessions import SESSIONS
from agentcron.core.ports.cipher import Sealed
from agentcron.core.storage.table import Stored, Table
from agentcron.core.storage.transaction import Transaction

KEPT_MS = HOUR_MS


class UnsentForm(Stored):
    """One for each session, so that only those who have signed in can fill the store."""

    page_path: str
    person: tuple[str | None, str | None]
    """The session's member and job. Nobody else who signs in at that browser gets the form."""
    fields_json: Sealed
    expires_at_ms: int


UNSENT_FORMS = Table("unsent-forms", UnsentForm, expiry=lambda form: form.expires_at_ms)


def keep(tx: Transaction, session_token: str, page_path: str, fields: list[list[str]]) -> None:
    if session := tx.get(SESSIONS, digest(session_token)):
        sealed, person = tx.cipher.seal(json.dumps(fields)), (session.member_id, session.job_id)
        form = UnsentForm(page_path, person, sealed, tx.now_ms + KEPT_MS)
        tx.put(UNSENT_FORMS, session.digest, form)


def hand_over(tx: Transaction, old_token: str, new_token: str) -> None:
    """Give the form to the session that replaces its own, if that is the same person's."""
    if form := tx.get(UNSENT_FORMS, digest(old_token)):
        tx.delete(UNSENT_FORMS, digest(old_token))
        session = tx.get(SESSIONS, digest(new_token))
        if session and (session.member_id, session.job_id) == form.person:
            tx.put(UNSENT_FORMS, session.digest, form)


def fields_for(tx: Transaction, session_token: str, page_path: str) -> list[list[str]]:
    """Pairs of a name and a text, or none."""
    form = tx.get(UNSENT_FORMS, digest(session_token))
    is_here = form is not None and form.page_path == page_path
    return json.loads(tx.cipher.unseal(form.fields_json)) if form and is_here else []
