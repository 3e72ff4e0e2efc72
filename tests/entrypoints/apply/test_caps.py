from agentcron.core.targets.declared import find_target
from tests.entrypoints.apply.with_store import apply, world

PLAIN = '[[targets]]\nname = "chat"\nurl = "http://10.1.2.3"\n'
CHAT = PLAIN + 'preset = "openai"\nmodel = "m"\nmax_tokens_per_day = 50_000\n'
JOB = '[[jobs]]\nkey = "hourly"\nschedule = "0 * * * *"\ntarget = "chat"\n'
CAP = "max_tokens_per_day = 1000\n"
PAID = """
request = { path = "/ask", body = '{"prompt": "{{prompt}}"}' }
answer = { format = "json", text = "text", usage = { cost_usd = "usd" } }
"""

__all__ = ["apply", "world"]


def test_a_file_sets_caps_and_one_that_cannot_be_measured_changes_nothing(world, apply):
    assert "reports no cost" in apply(CHAT + JOB + "max_cost_usd_per_day = 2\n", exit_code=1)
    assert world.api().targets() == []
    apply(PLAIN + JOB)
    apply(CHAT + JOB + CAP)
    assert apply(CHAT + JOB + CAP) == "Nothing to change.\n"
    assert world.api().job_by_key("hourly")["max_tokens_per_day"] == 1000
    caps = world.engine.transact(lambda tx: find_target(tx, "chat").caps)
    assert caps.max_tokens_per_day == 50_000
    assert "'hourly' has a cap" in apply(PLAIN + JOB, "--dry-run", exit_code=1)


def test_a_files_numbers_keep_their_digits(world, apply, tmp_path):
    (tmp_path / "paid.toml").write_text(PAID)
    target = PLAIN + f'preset = "{tmp_path}/paid.toml"\nmax_cost_usd_per_day = 2.50\n'
    job = target + JOB + "max_cost_usd_per_day = 0.50\n"
    apply(job + "payload = { price = 1_019.9 }\n")
    assert "payload" in apply(job + "payload = { price = +1_019.90 }\n")
    assert apply(job + "payload = { price = 1019.90 }\n") == "Nothing to change.\n"
    assert str(world.api().job_by_key("hourly")["payload"]) == "{'price': 1019.90}"
