"""One reader per file format. `files.open_table` chooses among them."""
