"""Creating a job and proving control of its webhook."""

from agentcron.core.access.job_owners import maker_id
from agentcron.core.jobs.job import Job
from agentcron.core.jobs.job_repository import find_job, save_job
from agentcron.core.jobs.settings import DEFAULTS, JOBS_API_DEFAULTS
from agentcron.core.management import admission, registration
from agentcron.core.storage.ledger import ANONYMOUS, Outcome
from agentcron.core.storage.transaction import Transaction
from agentcron.entrypoints.operations.operation import Answer, Call, Routes
from agentcron.entrypoints.shapes.schemas import jobs as schemas
from agentcron.entrypoints.shapes.views import registration as views

routes = Routes()

_CREATION = {
    "status": 202,
    "body": schemas.CreateJob(),
    "response": views.CreatedJob | views.IssuedCredentials,
    "headers": {"Idempotency-Key": False},
}


@routes.add("createJobViaEntryHost", "POST /", "registration_token", **_CREATION)
@routes.add("createJob", "POST /v1/jobs", "registration_token", **_CREATION)
def create_job(tx: Transaction, call: Call) -> Answer:
    """Create a job. Its webhook then gets a challenge. An inbox gets credentials at once."""
    trusted = admission.is_trusted(tx, call.bearer, call.api_key)
    return call.once(tx, ANONYMOUS, lambda: Outcome(202, _register(tx, call, trusted=trusted)))


def _register(
    tx: Transaction, call: Call, *, trusted: bool
) -> views.CreatedJob | views.IssuedCredentials:
    is_inbox = call.body.get("delivery") == "inbox"
    spec = schemas.job_spec(tx, call.body, None, DEFAULTS if is_inbox else JOBS_API_DEFAULTS)
    address = None if trusted else call.client_address
    if is_inbox:
        job, credentials = registration.register_inbox(tx, spec, stranger_address=address)
        _give_to_maker(tx, call, job)
        return views.issued_credentials(tx, job, credentials)
    job, setup_token = registration.register(
        tx,
        spec,
        url=call.body["webhook_url"],
        auth=schemas.outgoing_auth(call.body),
        mode=call.body["verification_mode"],
        stranger_address=address,
    )
    _give_to_maker(tx, call, job)
    return views.created_job(tx, job, setup_token)


def _give_to_maker(tx: Transaction, call: Call, job: Job) -> None:
    if member_id := maker_id(tx, call.api_key):
        job.access.member_id = member_id
        save_job(tx, job)


@routes.add(
    "verifyChallenge", "POST /v1/jobs/{id}/verify", "public", body=schemas.ChallengeAnswer()
)
def verify_challenge(tx: Transaction, call: Call) -> views.IssuedCredentials | views.Moved:
    """Send back the challenge that the webhook got. Returns a new job's credentials, once."""
    job = registration.answer_challenge(tx, find_job(tx, call.path["id"]), call.body["challenge"])
    if job.target.verification and job.target.verification.is_move:
        moved: views.Moved = {"job_id": job.id, "status": job.status}
        return moved
    return views.issued_credentials(tx, job, registration.claim_by_callback(tx, job))


@routes.add("getVerification", "GET /v1/jobs/{id}/verification", "setup_token")
def get_verification(tx: Transaction, call: Call) -> views.Polled | views.PolledWithCredentials:
    """How verification stands. The first call after an echo returns the credentials, once."""
    job = registration.job_in_setup(tx, call.path["id"], call.bearer)
    state, credentials = registration.claim_credentials(tx, job)
    polled = views.polled(job, state, tx.now_ms)
    if credentials is None:
        return polled
    issued: views.PolledWithCredentials = {
        **polled,
        **views.credential_fields(tx, job, credentials),
    }
    return issued


@routes.add("retryVerification", "POST /v1/jobs/{id}/verification/retry", "setup_token", status=202)
def retry_verification(tx: Transaction, call: Call) -> views.RetryResult:
    """Send a new challenge, which voids the last. Up to 5 times, 60 s apart."""
    job = registration.job_in_setup(tx, call.path["id"], call.bearer)
    verification = registration.resend_challenge(tx, job)
    return {"job_id": job.id, "verification": views.challenge_count(verification, tx.now_ms)}
