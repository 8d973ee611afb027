"""The wording of conditions, nodes and models, shared by text, rules, diagrams and reports."""
