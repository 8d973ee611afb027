"""Removing credentials from the URIs in a text."""

import re

_URI = re.compile(r"://\S+")
_USER_INFO = re.compile(r"""(?<=://)[^/\s"]*@""")
_SECRET_QUERY_VALUE = re.compile(
    r"([?&;][\w.-]*(?:password|passwd|pwd|secret|token|key|sig|signature|credential)=)"
    r"""[^&;\s'"]+""",
    re.IGNORECASE,
)


def remove_credentials(text: str) -> str:
    """Delete `user:password@` from each URI, and mask query values such as `?token=...`."""
    text = _USER_INFO.sub("", text)
    return _URI.sub(lambda uri: _SECRET_QUERY_VALUE.sub(r"\1***", uri[0]), text)
