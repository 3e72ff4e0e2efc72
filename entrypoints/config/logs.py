"""Logs: one line per event on standard error, as text or JSON."""

import json
import logging
import re
import threading

from agentcron.core.base.instants import format_instant
from agentcron.entrypoints.config.escaping import printable
from agentcron.entrypoints.config.log_queue import QueuedHandler

_STANDARD_ERROR = 2
_NEEDS_NO_QUOTES = re.compile(r"[\w.:/@+-]+")


class _EventFormatter(logging.Formatter):
    def fields(self, record: logging.LogRecord) -> dict[str, object]:
        fields = dict(getattr(record, "fields", {}))
        if record.exc_info:
            fields["traceback"] = self.formatException(record.exc_info)
        return fields

    def time(self, record: logging.LogRecord) -> str:
        return format_instant(int(record.created * 1000))


class TextFormatter(_EventFormatter):
    def format(self, record: logging.LogRecord) -> str:
        pairs = (f"{name}={_quote(value)}" for name, value in self.fields(record).items())
        line = " ".join([self.time(record), f"{record.levelname:7}", record.getMessage(), *pairs])
        return printable(line)


class JsonFormatter(_EventFormatter):
    def format(self, record: logging.LogRecord) -> str:
        head = {
            "time": self.time(record),
            "level": record.levelname.lower(),
            "event": record.getMessage(),
        }
        # The head comes first, and no field replaces any of it.
        return json.dumps(head | self.fields(record) | head, default=str)


FORMATTERS = {"text": TextFormatter, "json": JsonFormatter}


def configure_logging(log_format: str, *, may_wait: bool = True) -> None:
    """Send the process's log to standard error.

    A service may not wait for whoever reads its log. It calls `flush_logs` before it ends.
    """
    handler = logging.StreamHandler() if may_wait else QueuedHandler(_STANDARD_ERROR)
    handler.setFormatter(FORMATTERS[log_format]())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("agentcron").setLevel(logging.INFO)
    # Even its warnings quote webhook paths and receivers' headers.
    logging.getLogger("urllib3").setLevel(logging.CRITICAL)
    logging.captureWarnings(True)
    threading.excepthook = _log_thread_failure


def flush_logs() -> None:
    for handler in logging.getLogger().handlers:
        handler.flush()


def _quote(value: object) -> str:
    if type(value) is int or (isinstance(value, str) and _NEEDS_NO_QUOTES.fullmatch(value)):
        return str(value)
    return json.dumps(value, ensure_ascii=False, default=str)


def _log_thread_failure(failure: threading.ExceptHookArgs) -> None:
    logging.getLogger(__name__).error("thread failed", exc_info=failure.exc_value)
