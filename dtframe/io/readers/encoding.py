"""Detecting the text encoding of a file."""

import codecs
import re
from typing import BinaryIO

lazy import chardet

# What spreadsheets write today. With all code pages as candidates, short text is misdetected.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp874"),
    *("cp932", "cp949", "gb18030", "big5"),
)
# An isolated currency or unit symbol of cp1252, as in £10 or 20°C. In cp1250, three are letters.
_SYMBOL = re.compile(
    rb"(?<![\x80-\xff])(?:[\x80\xa0\xa7\xb0-\xb2\xb5\xbc\xbd]|[\xa3\xa5\xba](?![A-Za-z]))"
    rb"(?![\x80-\xff])"
)
_POUND_AMOUNT = re.compile(rb"(?<![\x80-\xff])\xa3 ?\d")
_NUL_SEARCH_BYTES = 200  # UTF-16 and UTF-32 text has a NUL byte this early
_BLOCK_BYTES = 1 << 18
_LOOKAHEAD_BYTES = 1 << 16


def detect_encoding(prefix: bytes, stream: BinaryIO) -> str | None:
    """Return the codec name for `stream`, which starts with `prefix`, or None if it is binary."""
    sample = prefix if b"\0" in prefix[:_NUL_SEARCH_BYTES] else _sample_non_ascii_cells(stream)
    result = chardet.detect(
        sample or b"",
        include_encodings=_ENCODINGS,
        prefer_superset=True,
        empty_input_encoding="utf-8" if sample is None else "cp1252",
    )
    return None if result["encoding"] is None else codecs.lookup(result["encoding"]).name


def _sample_non_ascii_cells(stream: BinaryIO) -> bytes | None:
    """Return the first distinct cells with non-ASCII letters, or None if all bytes are ASCII.

    Numbers, symbols and repeated cells are excluded, because they mislead the detector.
    """
    sample = None
    while not sample and (block := stream.read(_BLOCK_BYTES)):
        if block.isascii():
            continue
        if _POUND_AMOUNT.search(block):
            return b""  # accented names would tie with cp1250, which decodes £10 as Ł10
        lookahead = stream.read(_LOOKAHEAD_BYTES)
        cells = re.split(rb'[,;\t\r\n"]', _SYMBOL.sub(b"", block + lookahead))
        if len(lookahead) == _LOOKAHEAD_BYTES and len(cells) > 1:
            cells.pop()  # it may end inside a character
        sample = b"".join(cell + b" " for cell in dict.fromkeys(cells) if not cell.isascii())
    return sample
