"""Limits that both HTTP transports keep."""

MAX_HEAD_BYTES = 65_536
# Short, because a NAT that has forgotten a connection drops its packets without a word.
MAX_IDLE_SEC = 30
