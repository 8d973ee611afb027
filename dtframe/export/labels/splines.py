"""The title and the formula of a MARS model."""

from dtframe.export.formatting import format_quantity
from dtframe.export.labels.conditions import ConditionFormatter, join_signed_terms
from dtframe.models.splines import Factor, Splines


def format_splines_title(model: Splines, formatter: ConditionFormatter) -> str:
    target_names = ", ".join(map(formatter.format_name, model.schema.target.names))
    term_count = format_quantity(len(model.terms), "term")
    return f"{target_names}: {term_count}, degree {model.compute_size_metrics()['degree']}"


def format_splines_formula(model: Splines, formatter: ConditionFormatter, output: int) -> list[str]:
    """Return the formula of one output, a term per line. `[A]` is 1 where A holds, and else 0."""
    terms = []
    for term, coefficient in zip(model.terms, model.coefficients[:, output], strict=True):
        factors = [_format_factor(factor, formatter) for factor in term]
        product = " * ".join([f"{abs(coefficient):.7g}", *factors])
        terms.append(f"{'-' if coefficient < 0 else '+'} {product}")
    name = formatter.format_name(model.schema.target.names[output])
    return [f"{name} = {join_signed_terms(terms[:1])}", *(f"  {term}" for term in terms[1:])]


def _format_factor(factor: Factor, formatter: ConditionFormatter) -> str:
    name = formatter.format_operand(factor.column)
    if factor.form == "missing":
        return f"[{name} is missing]"
    knot = formatter.format_value(factor.column, factor.knot)
    if factor.form == "level":
        return f"[{name} = {knot}]"
    if factor.form == "below":
        return f"max(0, {knot} - {name})"
    is_negative = factor.knot < 0 and knot.startswith("-")  # a date before 1970 has no sign
    difference = f"{name} + {knot[1:]}" if is_negative else f"{name} - {knot}"
    if factor.form == "above":
        return f"max(0, {difference})"
    return f"({difference})" if factor.knot else name
