"""SQL literals for numbers."""

from decimal import Context, Decimal
from math import ulp

_CONTEXT = Context()


def format_double(number: float) -> str:
    """Return a literal that is parsed as exactly this float64.

    The exponent prevents a DECIMAL type. Digits that lie almost midway between two floats are
    extended, because SQLite's parser can round them to the other float.
    """
    text = repr(number)
    rounding_error = float(_CONTEXT.subtract(Decimal(text), Decimal.from_float(number)))
    if abs(rounding_error) > 0.495 * ulp(number):
        text = f"{number:.18g}"
    return text.upper() if "e" in text else f"{text.removesuffix('.0')}E0"


def format_number(number: float) -> str:
    """Like `format_double`, but without an exponent if every numeric type holds `number`."""
    if abs(number) < 2**20 and (number * 8).is_integer():
        return repr(number).removesuffix(".0")
    return format_double(number)
