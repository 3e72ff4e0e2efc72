HOUR_SEC, DAY_SEC = 3600, 86_400
PRESET = """
[request]
body = "{{delivery_id}} {{scheduled_at}} {{prompt}}"

[answer]
format = "json"
text = "text"
usage = { input_tokens = "in", output_tokens = "out", cost_usd = "usd" }
"""


def spends(tokens, usd=0.1, status=200):
    return status, {"text": "done", "in": tokens - 10, "out": 10, "usd": usd}


def reasons(program, key="job"):
    """How each run ended, oldest first."""
    return [run["final_reason"] or run["status"] for run in program.runs(key, limit=200)[::-1]]
