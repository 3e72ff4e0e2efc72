"""A night of a member's agents: results with their cost, failures, and a watch that hands on."""

from tests.support.owners import OwnerWorld, declare
from tests.support.world import reply

REPORT = "<b>Three</b> new tickets:\n- Login fails on Safari\n- Invoice 88 is wrong\n- A refund"
_PRESET = """
[request]
path = "/ask"
body = '{"prompt": "{{prompt}}"}'

[answer]
format = "json"
text = "text"
usage = { input_tokens = "read", output_tokens = "written", cost_usd = "usd" }
"""


class Night(OwnerWorld):
    """`answers` holds the reply of each host, and `headline` what the watched page says."""

    def __init__(self, folder, store=None):
        super().__init__(store)
        (preset := folder / "agent.toml").write_text(_PRESET)
        for name in "claude", "chat":
            declare(self, name, self.member.id, preset=str(preset), url=f"http://{name}.example")
        self.headline, self.requests = "Version 1", []
        self.answers = {
            "claude": reply(body={"text": REPORT, "read": 1200, "written": 300, "usd": 0.042}),
            "chat": reply(body={"text": "Posted"}),
            "10.1.2.3": reply(400, b"No such customer"),
        }

    def owned(self, key, *more, **fields):
        """The console's path of a new job of Ada's."""
        return self.ada.job(key, *more, **fields).removeprefix("/v1")

    def _receive(self, request):
        if "news.example" in request.url:
            return reply(body=f"<h1>{self.headline}</h1>".encode())
        for host, answer in self.answers.items():
            if host in request.url:
                self.requests.append(request)
                return answer
        return super()._receive(request)
