"""The built-in plugins, one package per role. They use only the public API."""
