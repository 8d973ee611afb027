"""Fitted models as text, rules, SQL, Python, diagrams and HTML, and reports on them as text."""
