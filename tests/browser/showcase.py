"""A day in a deployment. `python -m tests.browser.showcase` remakes docs/how-to/console.png."""

from pathlib import Path

from tests.browser.site import chromium, serving
from tests.support.agents import AgentWorld
from tests.support.world import HOUR, MINUTE, SECOND, reply

PICTURE = Path(__file__).parents[2] / "docs" / "how-to" / "console.png"

_JOBS = {
    "Sync invoices": ("*/20 * * * *", "UTC", "billing"),
    "Refresh the search index": ("*/10 6-20 * * *", "UTC", "search"),
    "Morning digest": ("30 8 * * *", "Europe/Berlin", "digest"),
    "Check certificates": ("45 */4 * * *", "America/New_York", "certs"),
    "Export to the warehouse": ("15 * * * *", "UTC", "warehouse"),
}


class Showcase(AgentWorld):
    uses_additions = True

    def __init__(self):
        super().__init__()
        self._broken_hosts = ()
        self.on_trigger = self._answer
        self.jobs = {
            host: self.job(
                name=name,
                webhook_url=f"https://{host}.example/hook",
                schedule={"cron": cron, "timezone": zone},
                payload={"task": host, "dry_run": False},
                catchup_window_sec=900,
                retry_max_attempts=3,
            )
            for name, (cron, zone, host) in _JOBS.items()
        }
        organization = self.authority.organization()
        team = self.authority.team(organization, "Support")
        self.manager = self.authority.member(organization, [team])
        api = self.api_for(self.manager, organization)
        self.agent = api.live_agent(
            name="Ticket triage", team_id=team.id, charter="Sort new tickets.", schedule="0 9 * * *"
        )
        self.agent.schedule(
            "sweep", name="Sweep the queue", expression="5,35 7-18 * * *", instruction="Label each."
        )
        self.agent.schedule(
            "report", name="Weekly report", expression="0 16 * * FRI", timezone="Europe/London"
        )
        self.unconnected = api.agent(name="Renewals", is_active=False)
        self.unconnected.schedule("remind", name="Send reminders", expression="0 */6 * * *")
        self.unconnected.post("activate/")
        self.run(10 * HOUR + 5 * MINUTE)
        self.downtime(38 * MINUTE)
        self.run(10 * HOUR)
        self._broken_hosts = ("warehouse",)
        self.run(2 * HOUR + 54 * MINUTE + 20 * SECOND)

    def _answer(self, request):
        if any(host in request.url for host in self._broken_hosts):
            return reply(503, {"error": "The warehouse is being upgraded."})
        return reply(body={"ok": True})


def take_picture(browser, path):
    size = {"width": 1160, "height": 800}
    with serving(Showcase()) as site, browser.new_context(viewport=size) as context:
        page = context.new_page()
        site.sign_in(page)
        page.screenshot(path=path, full_page=True)


if __name__ == "__main__":
    with chromium() as running:
        take_picture(running, PICTURE)
