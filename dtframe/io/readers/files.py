"""Opening a file: decompressing it, detecting its format, and choosing its reader."""

import bz2
import csv
import gzip
import io
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from dtframe.errors import UserError
from dtframe.io.limits import check_memory
from dtframe.io.options import ReadOptions
from dtframe.io.raw_table import RawTable
from dtframe.io.readers.arff import read_arff
from dtframe.io.readers.delimited import read_delimited
from dtframe.io.readers.encoding import detect_encoding
lazy from dtframe.io.readers.excel import read_workbook
lazy from dtframe.io.readers.parquet import read_parquet

type StreamOpener = Callable[[], Any]  # each call returns a new binary stream at offset 0

_PREFIX_BYTES = 65536
_MAX_SIGNATURE_BYTES = 8
_ZIP_SIGNATURE = b"PK\x03\x04"
_XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"
_ZIP_ENCRYPTED_FLAG = 1
_WORKBOOK_MEMBERS = {"[Content_Types].xml", "mimetype"}
_DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {  # by the pattern of the file's signature
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"\x28\xb5\x2f\xfd": lambda file: pa.input_stream(file, compression="zstd"),
}
_CORRUPTION_ERRORS = (
    EOFError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    pa.ArrowException,
    csv.Error,
)
_ARFF_DECLARATION = re.compile(r"^\s*@(relation|attribute)\s", re.IGNORECASE | re.MULTILINE)
_JSON_OR_MARKUP = re.compile(r'\s*(\[\s*[\[{]|\{\s*"|<(\?xml|!doctype|html|table))', re.IGNORECASE)
_SUPPORTED_FORMATS = "dtframe reads CSV, TSV, Excel, Parquet and ARFF."


@contextmanager
def open_table(
    path: Path,
    options: ReadOptions,
    expected_names: Collection[str] = (),
    is_streaming: bool = False,
) -> Iterator[RawTable]:
    """Open the table in a file, or in standard input for "-".

    `expected_names` help to find the header and the sheet. Unless `is_streaming`, the file must
    fit in memory. A `UserError` that is raised within the context gets the file's name.
    """
    try:
        with ExitStack() as stack:
            yield _open_raw_table(path, options, expected_names, is_streaming, stack)
    except UserError as error:
        raise UserError(f"{path.name}: {error}") from None
    except UnicodeError as error:
        raise UserError(
            f"{path.name} is not text in {getattr(error, 'encoding', 'that encoding')} throughout. "
            f"Set its encoding, as in data.encoding=cp1252. {_SUPPORTED_FORMATS}"
        ) from None
    except MemoryError:
        raise UserError(f"{path.name} does not fit in memory. Use a sample of its rows.") from None
    except FileNotFoundError:
        raise UserError(
            f"There is no file {str(path)!r} (working directory: {Path.cwd()})."
        ) from None
    except (OSError, *_CORRUPTION_ERRORS) as error:
        cause = getattr(error, "strerror", None) or f"it is damaged or truncated ({error})"
        raise UserError(f"Cannot read {str(path)!r}: {' '.join(cause.split())}.") from None


def _open_raw_table(
    path: Path,
    options: ReadOptions,
    expected_names: Collection[str],
    is_streaming: bool,
    stack: ExitStack,
) -> RawTable:
    open_stream, min_byte_count = _make_stream_opener(path, stack)
    if not is_streaming:
        check_memory(min_byte_count)
    prefix = open_stream().read(_PREFIX_BYTES)
    if prefix.startswith((_ZIP_SIGNATURE, _XLS_SIGNATURE)):
        return read_workbook(_make_seekable(open_stream()), options, expected_names)
    if _is_parquet(prefix):
        return read_parquet(_make_seekable(open_stream()))

    encoding = options.encoding or detect_encoding(prefix, open_stream())
    if encoding is None:
        raise UserError(f"This is not text. {_SUPPORTED_FORMATS} If it is text, set data.encoding.")
    notes = [] if encoding.startswith("utf") else [f"read as {encoding} (if wrong: data.encoding)"]
    stream = stack.enter_context(io.TextIOWrapper(open_stream(), encoding))
    prefix_text = prefix.decode(encoding, "ignore").lstrip("\ufeff")
    if prefix_text.lstrip().startswith(("%", "@")) and _ARFF_DECLARATION.search(prefix_text):
        return read_arff(stream, notes)
    if _JSON_OR_MARKUP.match(prefix_text):
        raise UserError(f"This is JSON, XML or HTML. {_SUPPORTED_FORMATS}")
    uncompressed_path = path if isinstance(stream.buffer, io.BufferedReader) else None
    return read_delimited(stream, options, expected_names, min_byte_count, notes, uncompressed_path)


def _is_parquet(prefix: bytes) -> bool:
    """Check the signature, and that it is not the start of a column name."""
    return prefix.startswith(b"PAR1") and not prefix[4:5].isalnum() and b"\0" in prefix


def _make_stream_opener(path: Path, stack: ExitStack) -> tuple[StreamOpener, int]:
    """Return a function that opens the decompressed bytes, and a lower bound on their count."""
    piped_bytes = None
    if not path.is_file():  # a pipe can be read only once
        piped_bytes = sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()

    def open_raw() -> Any:
        if piped_bytes is None:
            return stack.enter_context(path.open("rb"))
        return io.BytesIO(piped_bytes)

    byte_count = path.stat().st_size if piped_bytes is None else len(piped_bytes)
    signature = open_raw().read(_MAX_SIGNATURE_BYTES)
    if signature.startswith(_ZIP_SIGNATURE):
        return _make_zip_opener(open_raw)
    if decompress := _find_decompressor(signature):
        return (lambda: decompress(open_raw())), byte_count
    return open_raw, byte_count


def _find_decompressor(signature: bytes) -> Callable[[Any], Any] | None:
    for pattern, decompress in _DECOMPRESSORS.items():
        if re.match(pattern, signature):
            return decompress
    return None


def _make_zip_opener(open_raw: StreamOpener) -> tuple[StreamOpener, int]:
    """Open a workbook as it is, and any other archive at its only member."""
    archive = zipfile.ZipFile(open_raw())
    if _WORKBOOK_MEMBERS & set(archive.namelist()):
        return open_raw, sum(member.file_size for member in archive.infolist())
    members = [
        member
        for member in archive.infolist()
        if not member.is_dir() and not Path(member.filename).name.startswith(".")
    ]
    if len(members) != 1 or members[0].flag_bits & _ZIP_ENCRYPTED_FLAG:
        raise UserError("A zip archive must hold one file, with no password. Extract it first.")
    return (lambda: archive.open(members[0])), members[0].file_size


def _make_seekable(stream: Any) -> Any:
    return stream if isinstance(stream, io.BufferedReader) else io.BytesIO(stream.read())
