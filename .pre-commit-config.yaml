# The hooks use the tools of the active virtual environment, as .ci/run does. See CONTRIBUTING.md.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: ruff check --fix --force-exclude
        language: unsupported
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: ruff format --force-exclude
        language: unsupported
        types: [python]
      - id: mypy
        name: mypy
        entry: mypy
        language: unsupported
        files: ^dtframe/.*\.py$
        pass_filenames: false
      - id: import-linter
        name: import-linter
        entry: lint-imports
        language: unsupported
        files: ^dtframe/.*\.py$
        pass_filenames: false
      - id: api-reference
        name: API reference
        entry: python docs/generate_api.py
        language: unsupported
        files: ^dtframe/.*\.py$
        pass_filenames: false
