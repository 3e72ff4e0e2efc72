"""Finds the texts in a target's declaration that must appear in no result or error."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import unquote, unquote_plus

from agentcron.core.targets.recipes import HttpTemplate
from agentcron.core.wire.templates import names_in

# Not author, max_tokens, keyword or design: their values would be struck from every answer.
_NAMES_A_SECRET = re.compile(
    r"auth(?!or(?!i[sz]))|(?<!max_)token|key(?!word)|secret|passw|cookie|credential"
    r"|(?<![a-z])sig(?!nal)|signature",
    re.IGNORECASE,
)
_LOOKS_RANDOM = re.compile(
    r"(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{16}|[\da-f]{8}(-[\da-f]{4}){4}", re.IGNORECASE
)
_PASSWORD_IN_URL = re.compile(r"://[^/:@\s]*:([^/@\s]+)@")


def secrets_in_variables(variables: Mapping[str, str]) -> list[str]:
    named = [text.strip() for name, text in variables.items() if _NAMES_A_SECRET.search(name)]
    return named + [it for text in variables.values() for it in _PASSWORD_IN_URL.findall(text)]


def secrets_in_url(url: str) -> list[str]:
    path, _, query = url.partition("://")[2].partition("#")[0].partition("?")
    parts = [part for part in path.split("/")[1:] if _LOOKS_RANDOM.search(part)]
    return _as_sent_and_read(parts + _named(_form_fields(query)))


def secrets_in(request: HttpTemplate) -> list[str]:
    # Without its scheme, as in "Bearer abc", since an error may quote the token alone.
    in_headers = [text.split()[-1] for text in _named(request.headers.items())]
    is_json = request.body_format == "json"
    fields = _json_fields(request.body) if is_json else _form_fields(request.body)
    # In a body, a field such as "key" often holds a plain word.
    in_body = [text for text in _named(fields) if not text.isalpha()]
    return [*in_headers, *secrets_in_url(request.url), *_as_sent_and_read(in_body)]


def _named(pairs: Iterable[tuple[str, Any]]) -> list[str]:
    """The fixed values whose names say that they are secret."""
    texts = [text for name, text in pairs if isinstance(text, str) and _NAMES_A_SECRET.search(name)]
    return [text for text in texts if text.strip() and not names_in(text)]


def _as_sent_and_read(texts: list[str]) -> list[str]:
    return sorted({*texts, *map(unquote, texts), *map(unquote_plus, texts)})


def _form_fields(text: str) -> list[tuple[str, str]]:
    return re.findall(r"(?:^|&)([^&=\s]+)=([^&]*)", text)


def _json_fields(body: str) -> list[tuple[str, Any]]:
    fields: list[tuple[str, Any]] = []
    with suppress(ValueError, RecursionError):  # `check_recipe` says what is wrong with it.
        json.loads(body, object_pairs_hook=fields.extend)
    return fields
