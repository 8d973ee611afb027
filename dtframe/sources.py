"""The source files of a Python package: reading them, hashing them and parsing their imports."""

import ast
import os
import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from hashlib import sha256
from importlib.util import resolve_name
from pathlib import Path

Sources = Mapping[str, bytes]  # file contents by POSIX path, relative to the package directory

DYNAMIC_IMPORT_FUNCTIONS = {"import_module", "__import__", "spec_from_file_location", "run_path"}


@dataclass(frozen=True)
class References:
    """What a module's source mentions, at any depth, including inside functions."""

    imports: frozenset[str] = frozenset()  # absolute names; `from a import b` gives `a.b`
    strings: frozenset[str] = frozenset()  # string literals


@dataclass(frozen=True, eq=False)
class SourcePackage:
    """A top-level package as it was read. A single module is a package with only `__init__.py`."""

    name: str
    sources: Sources
    _references: dict[str, References] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def module_paths(self) -> dict[str, str]:
        """Each module's key in `sources`. As in Python, a package hides a module of its name."""
        paths = sorted(self.sources, key=lambda path: path.endswith("/__init__.py"))
        return {self.get_module_name(path): path for path in paths}

    @cached_property
    def digest(self) -> str:
        return hash_sources(self.sources)

    def get_module_name(self, path: str) -> str:
        parts = path.removesuffix(".py").replace(".", "%2E").split("/")
        return ".".join([self.name, *parts]).removesuffix(".__init__")

    def resolve_import(self, name: str, importer_path: str) -> str:
        """The absolute form of `name`, which may have leading dots, in the file `importer_path`."""
        package_name = ".".join([self.name, *importer_path.split("/")[:-1]])
        return resolve_name(name, package_name)

    def get_references(self, module_name: str) -> References:
        if module_name not in self.module_paths:
            return References()
        if module_name not in self._references:
            self._references[module_name] = self._parse_references(self.module_paths[module_name])
        return self._references[module_name]

    def _parse_references(self, path: str) -> References:
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(self.sources[path])
        except SyntaxError:  # it cannot be imported, so it imports nothing
            return References()
        names: set[str] = set()
        strings: set[str] = set()
        identifiers: set[str] = set()
        for node in ast.walk(tree):
            match node:
                case ast.Import():
                    names.update(alias.name for alias in node.names)
                case ast.ImportFrom():
                    prefix = "." * node.level + (f"{node.module}." if node.module else "")
                    names.update(prefix + alias.name for alias in node.names)
                case ast.Constant(value=str(text)):
                    strings.add(text)
                case ast.Name(id=name) | ast.Attribute(attr=name) | ast.alias(name=name):
                    identifiers.add(name)

        if identifiers & DYNAMIC_IMPORT_FUNCTIONS:  # it may import any sibling, or any literal
            names.update(self.module_paths)
            names.update(text for text in strings if text.replace(".", "_").isidentifier())
        imports = set()
        for name in names:
            with suppress(ImportError):  # a relative import beyond the top-level package
                imports.add(self.resolve_import(name, path))
        for name in [name for name in imports if name.endswith(".*")]:  # `__all__` may list modules
            imports.update(other for other in self.module_paths if other.startswith(name[:-1]))
        return References(frozenset(imports), frozenset(strings))


def read_sources(directory: Path, suffixes: tuple[str, ...] = (".py",)) -> dict[str, bytes]:
    """The readable files with these suffixes, in `directory` and its importable subdirectories."""
    sources = {}
    for parent, subdirectory_names, file_names in os.walk(directory, followlinks=True):
        subdirectory_names[:] = filter(is_package_name, subdirectory_names)
        prefix = "".join(f"{part}/" for part in Path(parent).relative_to(directory).parts)
        for name in file_names:
            if name.endswith(suffixes) and not name.startswith("."):
                with suppress(OSError), open(os.path.join(parent, name), "rb") as stream:
                    sources[prefix + name] = stream.read()
    return sources


def is_package_name(name: str) -> bool:
    return name.isidentifier() and name != "__pycache__"


def hash_sources(sources: Sources) -> str:
    digest = sha256()
    for path in sorted(sources):
        digest.update(repr((path, len(sources[path]))).encode())
        digest.update(sources[path])
    return digest.hexdigest()


def hash_dtframe_sources() -> str:
    """The digest of dtframe's source files as they are on disk now."""
    return hash_sources(read_sources(Path(__file__).parent))


@cache
def get_dtframe_digest() -> str:
    """The digest of the dtframe that this process imported, which later edits do not change."""
    return hash_dtframe_sources()
