"""Keeping credentials out of what people see and log: errors, warnings and reprs."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

_HIDDEN = "***"
# A signature is in the query. Outside HTTP a "?" may be a wildcard, and starts a query only if a "=" follows.
_QUERY_START = r"(https?://[^\s?]*\?|://[^\s?]*\?(?=[^\s/]*=))"
_QUERY_IN_TEXT = re.compile(_QUERY_START + r"""\S*?(?=[:,;.)'"]*(?:\s|$))""", re.IGNORECASE)
_QUERY_IN_PATH = re.compile(_QUERY_START + ".*", re.IGNORECASE | re.DOTALL)
# A name with no password is a token in HTTP, and in other schemes names an account or a container.
_USER = re.compile(r"(https?://)[^\s/]+@|(://)[^\s/:]*:[^\s/]*@", re.IGNORECASE)
_SECRET_OPTION = re.compile(r"key|secret|token|pass|credential|auth|sig|sas|cookie|connection|headers", re.IGNORECASE)
# Replacing a shorter value would only garble the text.
_SHORTEST_SECRET = 4


def hide_secrets(text: str, secrets: Iterable[str] = ()) -> str:
    """The text without these values, and with no query or password in its URLs."""
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, _HIDDEN)
    if "://" not in text:
        return text
    text = _USER.sub(lambda match: f"{match[1] or match[2]}{_HIDDEN}@", text)
    return _QUERY_IN_TEXT.sub(rf"\1{_HIDDEN}", text)


def hide_in_path(path: str) -> str:
    """The same for a text that is one URL, so that its query is known to last to the end."""
    return hide_secrets(_QUERY_IN_PATH.sub(rf"\1{_HIDDEN}", path))


def secrets_in(url: str, options: Mapping[str, Any]) -> list[str]:
    """What a library's own error message must not repeat, in whatever form it has put the URL."""
    _, _, query = url.partition("?")
    values = [pair.partition("=")[2] or pair for pair in query.split("&")]
    return [value for value in (*values, *_secret_values(options, False)) if len(value) >= _SHORTEST_SECRET]


def is_secret_option(name: str) -> bool:
    return _SECRET_OPTION.search(name) is not None


def _secret_values(value: Any, is_secret: bool) -> Iterator[str]:
    if isinstance(value, Mapping):
        for name, inner in value.items():
            yield from _secret_values(inner, is_secret or is_secret_option(str(name)))
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from _secret_values(inner, is_secret)
    elif is_secret and isinstance(value, str):
        yield value
