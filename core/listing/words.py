"""The words by which a search finds a job or an agent."""

import re
import unicodedata
from collections.abc import Iterable

from agentcron.core.jobs.job import Job
from agentcron.core.listing.index import folded

MOST_WORDS = 200

_WORD = re.compile(r"[^\W_]+")


def words_in(*texts: str) -> list[str]:
    """The words, once each, without case or accents. A lone symbol, such as an emoji, is one."""
    letters = unicodedata.normalize("NFKD", " ".join(texts))
    plain = "".join(char for char in letters if not unicodedata.category(char).startswith("M"))
    found = (word for piece in plain.split() for word in _WORD.findall(piece) or [piece])
    return list(dict.fromkeys(map(folded, found)))[:MOST_WORDS]


def destination_of(job: Job) -> str:
    """The name of its declared target, or its webhook's host, in lower case."""
    endpoint = job.target.shown_endpoint
    return job.target.name.lower() if job.target.name else endpoint.host if endpoint else ""


def words_of(job: Job) -> list[str]:
    labels = (text for label in job.spec.labels.items() for text in label)
    return words_in(job.spec.name or "", job.key or "", destination_of(job), *labels)


def has_each(words: list[str], starts: Iterable[str]) -> bool:
    return all(any(word.startswith(start) for word in words) for start in starts)
