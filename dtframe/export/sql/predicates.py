"""Split conditions as SQL predicates, and the validation of the columns that they read."""

from dtframe.errors import UserError
from dtframe.export import control_flow
from dtframe.export.sql.categories import CategoryOperand
from dtframe.export.sql.operands import NumberOperand, Operand, make_operand, make_sum_operand
from dtframe.export.sql.syntax import Check, Dialect
from dtframe.inspection.conditions import Condition, Conjunction
from dtframe.tabular.categories import UNSEEN, match_categories
from dtframe.tabular.schema import Column


class PredicateFormatter:
    """Formats conditions, and records which columns they read.

    A predicate may be NULL where its condition does not hold, so it must not be negated.
    """

    def __init__(self, columns: tuple[Column, ...], dialect: Dialect) -> None:
        self.columns = columns
        self.dialect = dialect
        self._operands: dict[int, Operand | CategoryOperand] = {}
        self._alternatives: dict[Condition, list[str]] = {}  # large trees repeat conditions

    def format_predicate(self, conjunctions: list[Conjunction]) -> str:
        """Return the predicate that at least one of `conjunctions` holds."""
        return (
            control_flow.format_disjunction(conjunctions, self._get_alternatives, " AND ", " OR ")
            or "1 = 0"
        )

    def format_validation(self) -> list[str]:
        """Return the lines of a WHEN clause that raises on an invalid cell and is otherwise false.

        It covers the columns of all predicates that were formatted before this call.
        """
        dialect = self.dialect
        lines = []
        for index, operand in sorted(self._operands.items()):
            column = self.columns[index]
            for is_invalid, expected in [*self._make_existence_checks(column), *operand.checks]:
                message = f"dtframe: column {column.name} must be {expected}{dialect.error_hint}"
                literal = dialect.error_message.format(dialect.quote_string(message))
                lines += [f"    WHEN {is_invalid}", f"      THEN {literal}"]
        if not lines:
            return []
        prefix, suffix = dialect.raise_error.split("{}")
        return [
            "  /* Validation: fails the query on a cell that cannot be read */",
            f"  WHEN {prefix}CASE",
            *lines,
            f"  END{suffix} IS NOT NULL THEN NULL",
            "  /* Prediction */",
        ]

    def _get_alternatives(self, condition: Condition) -> list[str]:
        if condition not in self._alternatives:
            self._alternatives[condition] = self._format_alternatives(condition)
        return self._alternatives[condition]

    def _format_alternatives(self, condition: Condition) -> list[str]:
        if isinstance(condition.operand, int):
            return self._get_operand(condition.operand).format_alternatives(condition)
        terms = [(coefficient, self._get_addend(index)) for index, coefficient in condition.operand]
        return make_sum_operand(terms, self.dialect).format_alternatives(condition)

    def _get_operand(self, index: int) -> Operand | CategoryOperand:
        if index not in self._operands:
            column = self.columns[index]
            if column.categories:
                self._operands[index] = CategoryOperand(column, self.dialect)
            else:
                self._operands[index] = make_operand(column, self.dialect)
        return self._operands[index]

    def _get_addend(self, index: int) -> str:
        operand = self._get_operand(index)
        if not isinstance(operand, NumberOperand):
            raise UserError(
                f"A split adds up the duration column {self.columns[index].name!r}, which each "
                "engine converts to seconds differently. Name the engine with dialect=."
            )
        return operand.value

    def _make_existence_checks(self, column: Column) -> list[Check]:
        """Detect an absent column in SQLite, where its quoted name evaluates to that name."""
        dialect = self.dialect
        name = column.name
        if not dialect.has_identifier_fallback or not _is_valid_cell_text(column, name):
            return []
        identifier = dialect.quote_identifier(name)
        text = dialect.text.format(column=identifier)
        is_absent = dialect.format_membership(text, [name])
        swapped_name = name.encode().swapcase().decode()
        if swapped_name == name:
            is_absent += f" AND {dialect.is_text.format(column=identifier)}"
        elif column.categories and match_categories([name], column.categories) != [UNSEEN]:
            # A cell may well hold the name. Both spellings are one column, but two strings.
            swapped_text = dialect.text.format(column=dialect.quote_identifier(swapped_name))
            is_absent = f"{text} <> {swapped_text} /* in PostgreSQL, use dialect=postgres */"
        return [Check(is_absent, "in the table")]


def _is_valid_cell_text(column: Column, text: str) -> bool:
    """Return False only if the checks of `column` are certain to reject a cell that is `text`."""
    if column.categories or not text[0].isalpha():
        return True
    missing_spellings = ["nan", "nat", *column.format.missing_values]
    return text.strip().lower() in [spelling.strip().lower() for spelling in missing_spellings]
