"""Prints a feed's new lines, and looks less often while there are none.

agentcron pull --job feed -- python3 poll_feed.py
"""

import json
import os
import sys
from pathlib import Path

SHORTEST_SEC = 60
LONGEST_SEC = 3600


def poll(trigger):
    note = trigger.get("previous", {}).get("note")
    state = json.loads(note) if note else {"cursor": 0, "wait_sec": SHORTEST_SEC}

    with Path(trigger["payload"]["feed"]).open("rb") as feed:
        feed.seek(state["cursor"])
        # A line that is still being written is left for next time.
        lines = [line for line in feed if line.endswith(b"\n")]
    for line in lines:
        print("new:", line.decode(errors="replace").rstrip())

    cursor = state["cursor"] + sum(map(len, lines))
    wait_sec = SHORTEST_SEC if lines else min(2 * state["wait_sec"], LONGEST_SEC)
    return {"next_in_sec": wait_sec, "note": json.dumps({"cursor": cursor, "wait_sec": wait_sec})}


if __name__ == "__main__":
    steering = poll(json.load(sys.stdin))
    Path(os.environ["AGENTCRON_STEERING_FILE"]).write_text(json.dumps(steering))
