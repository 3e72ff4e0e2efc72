"""Whether the user's own service is running, and where its files are."""

from agentcron.entrypoints.config.home import Home, this_build
from agentcron.entrypoints.doctor.report import Report


def check_own_service(report: Report, home: Home) -> None:
    files = f"Its log is {home.log}, and its settings go in {home.settings_file}."
    if (address := home.address()) is None:
        report.add(
            "service", "failure", f"Your service is not running. Run `agentcron up`. {files}"
        )
    elif address.build != this_build():
        advice = "It is older than this command. Run `agentcron up` to restart it."
        report.add("service", "warning", f"Your service is at {address.url}. {advice} {files}")
    else:
        report.add("service", "ok", f"Your service is running at {address.url}. {files}")
