"""The SQL dialects, by name. `Dialect` documents the fields of their templates."""

import json

from dtframe.export.sql.syntax import Dialect
from dtframe.tabular.categories import PADDING

# Padding is written with escapes or code points, so that it survives editors and clipboards.
# Only DuckDB and MySQL can trim NUL.
_PADDING = PADDING.replace("\0", "")
_ESCAPED_PADDING = json.dumps(_PADDING)[1:-1]
_PADDING_CODES = [str(ord(character)) for character in _PADDING]
_PADDING_REGEX = f"^[{PADDING}]+|[{PADDING}]+$"

_C_ESCAPES = (("\\", "\\\\"), ("'", "\\'"), ("\n", "\\n"), ("\r", "\\r"))
_BACKTICK_ESCAPES = (("`", "``"),)
_IS_INFINITE = "ABS({number}) > 1E308"
_IS_PRESENT_AND_INFINITE = f"CASE WHEN {{is_present}} THEN {_IS_INFINITE} END"
_NUMBER_REGEX = "'^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)?$'"
_ZONE_REGEX = "':.*[-+Z]'"

# SQLite casts any text to a number, but compares it as one only if all of it is a number.
# Integers above 2**53 differ from their float64.
_IS_INVALID_SQLITE_NUMBER = (
    "CASE WHEN {is_present} THEN {column} <> {number} AND ABS({number}) < 9E15"
    f" OR {_IS_INFINITE} END"
)

# One expression for SQLite, DuckDB and PostgreSQL, which share no date or regex function.
_STANDARD = Dialect(
    has_identifier_fallback=True,
    has_backslash_modes=True,
    double_result="CAST({} AS FLOAT8)",
    # DuckDB and PostgreSQL reject the message as an array, and SQLite as a JSON path.
    raise_error="(JSON('0') ->> ('$: ' || CAST(CAST({} AS TEXT ARRAY) AS TEXT)))",
    error_hint="; see dialect=",
    is_text="CAST(JSON_ARRAY({column}) AS TEXT) LIKE '[\"%'",
    trim_padding=f"TRIM({{}}, JSON('[\"{_ESCAPED_PADDING}\"]') ->> 0)",
    has_unicode_lower=False,
    # The engines share no collation name, so one that ignores accents or is Turkish is rejected.
    is_invalid_category=(
        r"CAST(JSON_ARRAY({text}) AS TEXT) LIKE '%\u0000%' ESCAPE '!'"
        " OR LOWER(SUBSTR({text}, 1, 0) || 'I') IN ('í', 'ı')"
    ),
    # SQLite keeps a column's collation in a CAST, but not in a concatenation.
    exact_text="{text} || ''",
    ignores_case="{text} || 'a' = {text} || 'A'",
    is_invalid_number=_IS_INVALID_SQLITE_NUMBER,
    date_text="REPLACE(REPLACE(TRIM({text}), 'T', ' '), 'Z', '')",
    date="SUBSTR({date_text}, 1, 26)",
    timestamp="'{utc}000+00:00'",  # as text, not less than an equal time with 9 digits
    # A TIMESTAMPTZ has an offset in its text and is compared natively; the rest as ISO text.
    date_comparison=(
        "CASE WHEN {text} LIKE '_% %:%+%' OR {text} LIKE '_% %:%-%'"
        " THEN {column} {operator} {timestamp}"
        " WHEN {is_present} THEN {date} {operator} '{utc}' END"
    ),
    is_invalid_date=(
        "{is_present} AND ({date_text} || ' 00:00' NOT LIKE '____-__-__ __:__%'"
        " OR SUBSTR({date_text}, 6, 2) NOT BETWEEN '01' AND '12'"
        " OR LTRIM(SUBSTR({date_text}, 11), ' 0123456789:.') NOT IN ('', '+00', '+00:00')"
        " AND ({is_text_date} OR {text} LIKE ' %'))"
    ),
    # As text, these bounds enclose every date. As timestamps, they enclose none.
    is_text_date="{column} BETWEEN '01999-01-01' AND 'epoch'",
    # A duration is compared with a literal such as '90.5', which takes the column's type. This
    # rejects an integer, a type that compares as text, and a type that would round the literal.
    is_invalid_duration=(
        "LTRIM({text}, '-0123456789') = ''"
        " OR {column} NOT BETWEEN '-99999999999' AND ' 99999999999'"
        " OR COALESCE(NULLIF({column}, {column}), '99.000001') = '99' AND {column} IS NOT NULL"
    ),
)

_SQLITE = Dialect(
    identifier_quotes="``",  # an unknown name in double quotes would be a string literal
    identifier_escapes=_BACKTICK_ESCAPES,
    raise_error="JSON_EXTRACT('0', '$: ' || {})",
    exact_text="{text} COLLATE BINARY",
    is_text="TYPEOF({column}) = 'text'",
    trim_padding=f"TRIM({{}}, CHAR({', '.join(_PADDING_CODES)}))",
    has_unicode_lower=False,
    is_invalid_category="INSTR({text}, CHAR(0))",
    number="CAST({column} AS REAL)",
    nullable_number="CASE WHEN {column} = CAST({column} AS NUMERIC) THEN {number} END",
    is_invalid_number=_IS_INVALID_SQLITE_NUMBER,
    date_text="TRIM({column})",
    # STRFTIME rounds to milliseconds, so it converts only the minute and the offset.
    date=(
        "STRFTIME('%Y-%m-%d %H:%M:', SUBSTR({date_text}, 1, 16)"
        " || LTRIM(SUBSTR({date_text}, 17), ':.0123456789')) || PRINTF('%09.6f',"
        " IIF(SUBSTR({date_text}, 17, 1) = ':', SUBSTR({date_text}, 18, 9), 0))"
    ),
    timestamp="'{utc}'",
    is_invalid_date=(
        "{is_present} AND (DATE({date_text}) IS NULL"
        " OR DATE(SUBSTR({date_text}, 1, 10)) IS NOT SUBSTR({date_text}, 1, 10))"
    ),
    duration_seconds="{column}",
    is_invalid_duration="{is_present} AND TYPEOF({column}) <> 'real'",
)

# Casts between TIMESTAMP and TIMESTAMPTZ use the session's time zone, so each keeps its type.
_UTC_TIMESTAMP = (
    " THEN CAST({column} AS TIMESTAMPTZ) AT TIME ZONE 'UTC' ELSE CAST({column} AS TIMESTAMP) END"
)

_DUCKDB = Dialect(
    category_text='{text} COLLATE "C"',
    is_text="REGEXP_MATCHES(TYPEOF({column}), '^(VARCHAR|ENUM)')",
    trim_padding=f"TRIM({{}}, JSON('{json.dumps([PADDING])}') ->> 0)",
    regex_match="REGEXP_MATCHES({}, {})",
    normalize_unicode="NFC_NORMALIZE({})",
    number="TRY_CAST({column} AS DOUBLE)",
    nullable_number="NULLIF({number}, 'NaN')",
    is_invalid_number="{is_present} AND ISFINITE({number}) IS NOT TRUE",
    date=f"CASE WHEN REGEXP_MATCHES({{date_text}}, {_ZONE_REGEX}){_UTC_TIMESTAMP}",
    duration_seconds=(
        "IF(TYPEOF({column}) = 'INTERVAL', EPOCH_US(TRY_CAST({column} AS INTERVAL)) / 1E6,"
        " {number})"
    ),
    is_invalid_duration=(
        "{is_present} AND NOT REGEXP_MATCHES(TYPEOF({column}), '^(INTERVAL|DOUBLE|FLOAT|DECIMAL)')"
    ),
)

_POSTGRES_TYPE = "CAST(PG_TYPEOF({column}) AS TEXT)"
_POSTGRES = Dialect(
    is_case_sensitive=True,
    has_backslash_modes=True,
    double_result="CAST({} AS FLOAT8)",
    category_text='{text} COLLATE "C"',
    is_text=f"{_POSTGRES_TYPE} !~ '^(date|timestamp|numeric|real|double|(small|big)?int)'",
    trim_padding=f"BTRIM({{}}, E'{_ESCAPED_PADDING}')",
    regex_match="{} ~ {}",
    normalize_unicode="NORMALIZE({})",
    has_unicode_lower=False,
    is_invalid_number=_IS_PRESENT_AND_INFINITE,
    date_text="TRIM(TO_JSON({column}) #>> '{{}}') COLLATE \"C\"",  # ISO under every DateStyle
    date=f"CASE WHEN {{date_text}} ~ {_ZONE_REGEX}{_UTC_TIMESTAMP}",
    duration_seconds=(
        f"CASE WHEN {_POSTGRES_TYPE} = 'interval'"
        " THEN EXTRACT(EPOCH FROM CAST({text} AS INTERVAL))"
        " ELSE CAST({text} AS FLOAT8) END"
    ),
    is_invalid_duration=(
        f"{{is_present}} AND {_POSTGRES_TYPE} !~ '^(interval|numeric|real|double)'"
    ),
)

_MYSQL_TYPE = "JSON_TYPE(JSON_EXTRACT(JSON_ARRAY({column}), '$[0]'))"
_MYSQL = Dialect(
    identifier_quotes="``",
    identifier_escapes=_BACKTICK_ESCAPES,
    has_backslash_modes=True,
    concatenation=("CONCAT({})", ", "),
    raise_error="UUID_TO_BIN({})",  # a failed CAST is only a warning
    text="{column}",  # string functions convert it
    category_text="CONVERT({column} USING utf8mb4) COLLATE utf8mb4_0900_bin",
    # The text of a BIT is its bytes, not its digits.
    numeric_category_text=(
        f"CONVERT(IF({_MYSQL_TYPE} = 'BIT', {{column}} + 0, CONCAT({{column}})) USING utf8mb4)"
        " COLLATE utf8mb4_0900_bin"
    ),
    is_text=f"{_MYSQL_TYPE} IN ('STRING', 'BLOB')",
    trim_padding=f"REGEXP_REPLACE({{}}, _utf8mb4 X'{_PADDING_REGEX.encode().hex()}', '')",
    regex_match="REGEXP_LIKE({}, {})",
    number="CAST({column} AS DOUBLE)",
    # An ENUM is cast to its index, which differs from its text.
    is_invalid_number=(
        f"{{is_present}} AND {_MYSQL_TYPE} NOT IN ('INTEGER', 'UNSIGNED INTEGER', 'DOUBLE',"
        f" 'DECIMAL', 'BIT') AND (NOT REGEXP_LIKE(TRIM(CONVERT({{column}} USING utf8mb4)),"
        f" {_NUMBER_REGEX})"
        " OR {number} <> CAST(TRIM({column}) AS DOUBLE))"
    ),
    # A TIMESTAMP is displayed in the session's time zone, and a DATETIME as it was stored.
    date=(
        f"IF({_MYSQL_TYPE} = 'TIMESTAMP',"
        " TIMESTAMP '1970-01-01 00:00:00' + INTERVAL UNIX_TIMESTAMP({column}) SECOND,"
        " CAST(REPLACE({date_text}, 'Z', '') AS DATETIME(6)))"
    ),
    zone_pattern="Z?",
    is_invalid_date="{is_present} AND (NOT {is_iso_date} OR TO_DAYS({column}) IS NULL)",
    duration_seconds=(
        f"IF({_MYSQL_TYPE} = 'TIME',"
        " (TIME_TO_SEC({column}) * 1E6 + SIGN({number}) * MICROSECOND({column})) / 1E6, {number})"
    ),
    is_invalid_duration=f"{{is_present}} AND {_MYSQL_TYPE} NOT IN ('TIME', 'DOUBLE', 'DECIMAL')",
)

# The remaining dialects follow their engines' documented behavior. No test runs them.
_SNOWFLAKE = Dialect(
    is_case_sensitive=True,
    string_escapes=(("\\", "\\\\"), ("'", "''")),
    double_result="CAST({} AS DOUBLE)",
    category_text="COLLATE({text}, '')",
    number="CAST({column} AS DOUBLE)",
    is_text="TYPEOF(TO_VARIANT({column})) = 'VARCHAR'",
    trim_padding=f"TRIM({{}}, '{_ESCAPED_PADDING}')",
    regex_match="REGEXP_LIKE({}, {})",
    is_invalid_number=_IS_PRESENT_AND_INFINITE,
    date=(
        "IFF(TYPEOF(TO_VARIANT({column})) IN ('TIMESTAMP_TZ', 'TIMESTAMP_LTZ'),"
        " CAST(CONVERT_TIMEZONE('UTC', {column}) AS TIMESTAMP_NTZ),"
        " CAST({column} AS TIMESTAMP_NTZ))"
    ),
    timestamp="CAST('{utc}' AS TIMESTAMP_NTZ)",
    zone_pattern="Z?",
    is_invalid_date="{is_present} AND {is_text_date} AND NOT {is_iso_date}",
)

_SPARK = Dialect(
    identifier_quotes="``",
    identifier_escapes=_BACKTICK_ESCAPES,
    string_escapes=(*_C_ESCAPES, ("${", "$\\u007b")),  # "${" starts a variable substitution
    error_message="CAST(RAISE_ERROR({}) AS STRING)",  # without ANSI mode, a failed CAST is NULL
    raise_error="{}",
    text="CAST({column} AS STRING)",
    is_text="TYPEOF({column}) LIKE 'string%'",
    trim_padding=f"BTRIM({{}}, '{_ESCAPED_PADDING}')",
    regex_match="{} RLIKE {}",
    number="CAST({column} AS DOUBLE)",
    is_invalid_number=f"{{is_present}} AND TRIM({{text}}) NOT RLIKE {_NUMBER_REGEX}",
    date=(
        "IF(TYPEOF({column}) = 'timestamp', CAST({column} AS TIMESTAMP),"
        " CAST(CAST(CAST({column} AS TIMESTAMP_NTZ) AS STRING) || 'Z' AS TIMESTAMP))"
    ),
    timestamp="TIMESTAMP '{utc}Z'",
    zone_pattern="Z?",
)

_BIGQUERY = Dialect(
    identifier_quotes="``",
    identifier_escapes=(*_C_ESCAPES, ("`", "\\`")),
    string_escapes=_C_ESCAPES,
    text="CAST({column} AS STRING)",
    category_text="COLLATE({text}, '')",
    is_text="TYPEOF({column}) = 'STRING'",
    trim_padding=f"TRIM({{}}, '{_ESCAPED_PADDING}')",
    regex_match="REGEXP_CONTAINS({}, {})",
    normalize_unicode="NORMALIZE({})",
    number="CAST({column} AS FLOAT64)",
    is_invalid_number=_IS_PRESENT_AND_INFINITE,
    date="CAST({column} AS TIMESTAMP)",
    timestamp="TIMESTAMP '{utc}+00:00'",
)

_SQLSERVER = Dialect(
    identifier_quotes="[]",
    identifier_escapes=(("]", "]]"),),
    string_prefix="N",
    # A backslash before a line break would continue the line, and both would be lost.
    string_escapes=(("'", "''"), ("\\\n", "\\' + N'\n"), ("\\\r", "\\' + N'\r")),
    booleans=("0", "1"),
    has_boolean_type=False,
    max_case_depth=9,  # of the engine's 10 levels, reading a column takes one
    text="CONVERT(NVARCHAR(MAX), {column}, 121)",  # style 121 writes dates in ISO form
    category_text="{text} COLLATE Latin1_General_100_BIN2",
    is_text="CAST(SQL_VARIANT_PROPERTY({column}, 'BaseType') AS SYSNAME) LIKE '%char'",
    trim_padding=f"TRIM({' + '.join(f'NCHAR({code})' for code in _PADDING_CODES)} FROM {{}})",
    ignores_trailing_spaces=True,
    number="CAST({column} AS FLOAT)",
    is_invalid_number="{is_present} AND TRY_CAST({text} AS FLOAT) IS NULL",
    date="CAST({column} AS DATETIMEOFFSET)",
    timestamp="CAST('{utc}+00:00' AS DATETIMEOFFSET)",
    is_invalid_date="{is_present} AND {date_text} NOT LIKE '[0-9][0-9][0-9][0-9]-__-__%'",
)

DIALECTS = {
    "standard": _STANDARD,
    "sqlite": _SQLITE,
    "duckdb": _DUCKDB,
    "postgres": _POSTGRES,
    "snowflake": _SNOWFLAKE,
    "mysql": _MYSQL,
    "spark": _SPARK,
    "bigquery": _BIGQUERY,
    "sqlserver": _SQLSERVER,
}
