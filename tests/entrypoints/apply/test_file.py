import pytest

from agentcron.entrypoints.apply.reading import read_file
from tests.entrypoints.apply.applying import AGENT, WEBHOOK, apply, schedule
from tests.support.service import CHECKOUT

EXAMPLE = (CHECKOUT / "docs/examples/agents.toml").read_text()
FINE = '[[agents]]\nname = "fine"\n'
TIMER = AGENT + schedule("t")


@pytest.mark.parametrize(
    "variant",
    [
        "\ufeff" + EXAMPLE.replace("\n", "\r\n"),
        EXAMPLE.replace("2040-01-15T09:00:00Z", '"2040-01-15T09:00:00Z"'),
        EXAMPLE.replace("2040-01-15T09:00:00Z", "2040-01-15 10:00:00+01:00"),
        EXAMPLE.replace('"reporter"', '" reporter "'),
    ],
    ids=["Windows", "quoted", "offset", "spaces"],
)
def test_a_variant_reads_as_the_clean_file(tmp_path, variant):
    def read(text):
        (file := tmp_path / "agents.toml").write_bytes(text.encode())
        return read_file(file, {"REPORTER_AUTH": "x"}, 0).agents

    assert read(variant) == read(EXAMPLE)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TIMER + "run_at = 2040-01-01T09:00:00", "agent 'a': schedule 't': run_at lacks an offset"),
        (TIMER + "run_at = 2040-01-01", "run_at lacks an offset"),
        (TIMER + "run_at = 09:00:00", "ISO 8601"),
        (TIMER + "run_at = 2001-01-01T09:00:00Z", "schedule 't': run_at must be at least 5 s"),
        (TIMER, "Give an expression"),
        (TIMER + 'expression = "61 * * * *"', "schedule 't': "),
        (TIMER + 'expression = "@daily"\ntimezone = "Berlin"', "Europe/Berlin"),
        (TIMER + 'expresion = "@daily"', "Did you mean 'expression'"),
        (AGENT + schedule("primary", expression="@daily"), "reserved"),
        (AGENT + schedule("s", expression="@daily") * 2, "schedule 's': It is declared twice"),
        (AGENT + "".join(schedule(k, expression="@every 1m") for k in "abc"), "limit is 2880"),
        (AGENT + AGENT, "agent 'a': It is declared twice"),
        ("[[agents]]", "agent number 2: name is required"),
        (AGENT + 'is_active = "no"', "true or false"),
        (AGENT + 'schedule = "often"', "agent 'a': "),
        (AGENT + 'team_id = "none"', "reaches no Team"),
        (AGENT + "[agents.schedules]", "[[agents.schedules]], in double brackets"),
        (AGENT + "[[agents.schedule]]", "in the plural"),
        (AGENT + "[agents.webhok]", "Did you mean 'webhook'"),
        (AGENT + "[webhook]", "[agents.webhook]"),
        (AGENT + 'webhook = "hush"', "[agents.webhook]"),
        (AGENT + '[agents.webhook]\nurl = "hush"', "agent 'a': webhook: "),
        (AGENT + WEBHOOK + 'outgoing_auth = "hush"', "value_env"),
        (AGENT + WEBHOOK + 'outgoing_auth.value_env = "UNSET_HERE"', "UNSET_HERE is not set"),
        (AGENT + WEBHOOK + 'outgoing_auth.value_env = "Bearer hush"', "is not set"),
        (AGENT + WEBHOOK + 'outgoing_auth.value = "hush\\n"', "line break"),
        (AGENT + "charter = ", "not valid TOML"),
    ],
)
def test_a_mistake_anywhere_is_named_before_any_write(world, tmp_path, content, message):
    output = apply(world, tmp_path, FINE + content, exit_code=1)
    assert message in output
    assert "hush" not in output
    assert world.writes == []


@pytest.mark.parametrize(
    ("content", "message"), [(b"", "declares no agent"), (AGENT.encode("utf-16"), "not UTF-8")]
)
def test_an_unreadable_file_is_named(world, tmp_path, content, message):
    assert message in apply(world, tmp_path, content, "--prune", exit_code=1)


def test_the_service_is_asked_about_a_new_agents_address_first(world, tmp_path):
    apply(world, tmp_path, FINE)
    content = AGENT + f'[agents.webhook]\nurl = "{world.url}"'
    assert "AGENTCRON_ALLOW_NETWORKS" in apply(world, tmp_path, content, exit_code=1)
    assert world.writes == []


@pytest.mark.parametrize(
    ("environment", "message"),
    [
        ({"AGENTCRON_API_KEY": None}, "Set AGENTCRON_API_KEY"),
        ({"AGENTCRON_API_KEY": "act_ak_wrong"}, "unauthorized"),
        ({"AGENTCRON_API_KEY": "act_ak_…"}, "AGENTCRON_API_KEY must be"),
        ({"AGENTCRON_URL": "cron"}, "must start with http"),
    ],
)
def test_a_bad_setting_is_named(world, tmp_path, environment, message):
    assert message in apply(world, tmp_path, AGENT, exit_code=1, **environment)
