"""A directory of drop-in plugins as an importable package, held in memory.

The package's name is a hash of the directory's path and contents. Two directories, or two versions
of one, therefore never share a module, and `sys.path` does not change. Import statements that name
a sibling are compiled as absolute imports from the package. They need no context at run time, so
they also work inside a function that was pickled by value.
"""

import ast
import copy
import sys
from contextlib import suppress
from dataclasses import dataclass, replace
from hashlib import sha256
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

from dtframe.dependencies import DependencyScanner
from dtframe.sources import SourcePackage, hash_sources, is_package_name, read_sources

PACKAGE_PREFIX = "dtframe_drop_in_"
NAME_HASH_LENGTH = 16


@dataclass(frozen=True, eq=False)
class DropInPackage(SourcePackage):
    """A picklable snapshot of the Python files in a plugin directory."""

    directory: Path
    local_names: frozenset[str]  # top-level names for which `import NAME` means the sibling
    plugin_paths: tuple[str, ...]  # the files that are executed on loading; the others are helpers

    @classmethod
    def from_directory(cls, directory: Path, plugin_paths: tuple[str, ...]) -> DropInPackage:
        """Read the `.py` files, and subdirectories that start with `_` or have `__init__.py`."""
        sources = {}
        for path in directory.glob("[!.]*"):
            with suppress(OSError):  # an unreadable plugin file is reported when it is loaded
                if path.suffix == ".py" and path.is_file() and path.stem != "__init__":
                    sources[path.name] = path.read_bytes()
                elif _is_helper_package(path):
                    for name, source in read_sources(path).items():
                        sources[f"{path.name}/{name}"] = source
        top_level_names = {path.partition("/")[0].removesuffix(".py") for path in sources}
        local_names = sorted(filter(_is_local_name, top_level_names))
        identity = repr((str(directory), local_names, hash_sources(sources)))
        name = PACKAGE_PREFIX + sha256(identity.encode()).hexdigest()[:NAME_HASH_LENGTH]
        return cls(name, sources, directory, frozenset(local_names), plugin_paths)

    def resolve_import(self, name: str, importer_path: str) -> str:
        if name.partition(".")[0] in self.local_names:
            return f"{self.name}.{name}"
        return super().resolve_import(name, importer_path)

    def select_imported(self, module_names: list[str]) -> DropInPackage:
        """Return a copy with only these modules and their transitive imports."""
        dependencies = DependencyScanner(only_package=self.name).scan(module_names)
        return replace(self, sources=dependencies.drop_in_sources)

    def install(self) -> None:
        """Make the modules importable in this process. It executes none of them."""
        if _importer not in sys.meta_path:
            sys.meta_path.insert(0, _importer)
        sources = self.sources
        if previous := _importer.packages.get(self.name):  # a pickle holds only some of the files
            sources = {**previous.sources, **sources}
        _importer.packages[self.name] = replace(self, sources=sources)
        if module := sys.modules.get(self.name):
            module.__spec__ = _importer.find_spec(self.name)

    def get_imported_modules(self) -> dict[str, ModuleType]:
        modules = sys.modules.copy()  # another thread may be importing
        return {name: modules[name] for name in modules if name.partition(".")[0] == self.name}


def get_installed_packages() -> list[DropInPackage]:
    """Return every version of a package that this process has loaded or unpickled."""
    return list(_importer.packages.values())


def _is_helper_package(path: Path) -> bool:
    is_marked = path.name.startswith("_") or (path / "__init__.py").is_file()
    return is_package_name(path.name) and path.is_dir() and is_marked


def _is_local_name(name: str) -> bool:
    """An installed module takes precedence over a sibling whose name has no leading `_`."""
    if not name.isidentifier() or name.startswith("__"):
        return False
    return name.startswith("_") or (name not in sys.modules and find_spec(name) is None)


class _Importer:
    """The meta path finder and the loader of the installed packages."""

    def __init__(self) -> None:
        self.packages: dict[str, DropInPackage] = {}

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        package = self.packages.get(name.partition(".")[0])
        if package is None:
            return None
        path = package.module_paths.get(name)
        has_submodules = any(other.startswith(f"{name}.") for other in package.module_paths)
        if path is None and not has_submodules:
            return None
        spec = ModuleSpec(
            name,
            self,  # type: ignore[arg-type]
            origin=path and str(package.directory / path),
            loader_state=package,
            is_package=has_submodules or Path(path or "").name == "__init__.py",
        )
        spec.has_location = path is not None
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        package = self.packages[module.__name__.partition(".")[0]]
        if path := package.module_paths.get(module.__name__):
            file = str(package.directory / path)
            syntax_tree = ast.parse(package.sources[path], file)
            syntax_tree = _ImportRewriter(package, path).visit(syntax_tree)
            exec(compile(syntax_tree, file, "exec"), vars(module))


class _ImportRewriter(ast.NodeTransformer):
    """Replaces the name in each import of a sibling with its absolute name."""

    def __init__(self, package: DropInPackage, path: str) -> None:
        self.package = package
        self.path = path

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.ImportFrom:
        try:
            name = self.package.resolve_import("." * node.level + (node.module or ""), self.path)
        except ImportError:  # beyond the top-level package; Python raises it when the line runs
            return node
        return copy.replace(node, module=name, level=0)

    def visit_Import(self, node: ast.Import) -> ast.Import:
        aliases = []
        for alias in node.names:
            top_level_name = alias.name.partition(".")[0]
            if top_level_name not in self.package.local_names:
                aliases.append(alias)
                continue
            # `import a.b` imports `a.b` and then binds `a`.
            names = [alias.name] if alias.asname else dict.fromkeys([alias.name, top_level_name])
            for name in names:
                absolute_name = self.package.resolve_import(name, self.path)
                bound_name = alias.asname or top_level_name
                aliases.append(copy.replace(alias, name=absolute_name, asname=bound_name))
        return copy.replace(node, names=aliases)


_importer = _Importer()
