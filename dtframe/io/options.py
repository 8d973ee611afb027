"""The validated options that control how a file is read."""

from dataclasses import dataclass, field

from dtframe.tabular.parsing.locale_format import LocaleOptions


@dataclass(frozen=True)
class ReadOptions:
    """An option that is None is detected from the file."""

    sheet: str | None = None  # a workbook's sheet, by name or by number from 1
    encoding: str | None = None  # the canonical name of a codec
    delimiter: str | None = None  # one character
    has_header: bool | None = None
    header_row_number: int | None = None  # from 1; implies `has_header`
    locale: LocaleOptions = field(default_factory=LocaleOptions)
