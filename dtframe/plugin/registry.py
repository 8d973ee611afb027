"""The registry, through which a component's name resolves to its spec."""

import importlib
import os
import re
import sys
import threading
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import sha256
from importlib import metadata
from pathlib import Path
from types import ModuleType

import pluggy

from dtframe.errors import UserError, make_unknown_name_error
from dtframe.plugin import hookspecs
from dtframe.plugin.component import ComponentSpec, get_attached_spec
from dtframe.plugin.contract_errors import format_error_location
from dtframe.plugin.drop_ins import PACKAGE_PREFIX, DropInPackage
from dtframe.plugin.hookspecs import PROJECT_NAME, get_hook_name
from dtframe.plugin.roles import ROLES, format_role
from dtframe.plugin.serialized_components import ComponentKey, find_active_spec, get_active_keys
from dtframe.resources import PACKAGE_DIRECTORY
from dtframe.version import __version__

PLUGIN_FILE_PATTERN = "[!._]*.py"  # the other files of a drop-in directory are helper modules
VERSION_HASH_LENGTH = 12


@dataclass(frozen=True)
class Provider:
    """The distribution or drop-in file that a component comes from."""

    name: str
    version: str  # for a drop-in file, a hash of its source
    file: Path | None = None


class Registry:
    """Every component that this process can name.

    The built-ins, entry points and drop-in files are registered with pluggy, and `__main__` ranks
    equally with them. A component of any other imported module has its name only if none of those
    uses it.
    """

    def __init__(self) -> None:
        self.import_errors: dict[str, str] = {}  # messages, by file or entry point
        self.drop_ins: dict[Path, DropInPackage] = {}  # by directory
        self.entry_module_names: set[str] = set()  # of the drop-in files and the entry points
        self._manager = pluggy.PluginManager(PROJECT_NAME)
        self._manager.add_hookspecs(hookspecs)
        self._providers: dict[str, Provider] = {}  # by module name
        self._hook_results: dict[str, dict[str, list[ComponentSpec]]] = {}  # a cache, by role
        self._definitions: dict[ComponentKey, dict[str, ComponentSpec]] = {}  # then by module name
        self._load_lock = threading.RLock()
        self._is_loaded = False

    def get_spec(self, role: str, name: str) -> ComponentSpec:
        """Return the one component that `name` means, or raise `UserError`."""
        specs = self.find_specs(role, name)
        if not specs:
            known_names = dict.fromkeys(spec.name for spec in self.list_specs(role))
            raise make_unknown_name_error(
                format_role(role), name, known_names, self.unknown_name_hint
            )
        if len(specs) > 1:
            providers = map(self.get_provider, specs)
            origins = " and by ".join(str(provider.file or provider.name) for provider in providers)
            raise UserError(
                f"The {format_role(role)} {name!r} is provided by {origins}. Rename one."
            )
        return specs[0]

    def find_specs(self, role: str, name: str) -> list[ComponentSpec]:
        """Return every component that `name` may mean."""
        key = (role, name)
        specs = self._find_listed_specs(role, name)
        if not specs:
            specs = list(self._definitions.get(key, {}).values())
        if serialized_spec := find_active_spec(key, is_defined_locally=bool(specs)):
            return [serialized_spec]
        return specs

    def list_specs(self, role: str | None = None) -> list[ComponentSpec]:
        """Return the components of the providers and `__main__`, sorted by role and name."""
        if role is None:
            return [spec for role in ROLES for spec in self.list_specs(role)]
        names = set(self._call_hook(role))
        names.update(name for defined_role, name in self._definitions if defined_role == role)
        return [spec for name in sorted(names) for spec in self._find_listed_specs(role, name)]

    def list_user_keys(self) -> list[ComponentKey]:
        """Return the role and name of every component that is not built in."""
        listed_keys = [(spec.role, spec.name) for spec in self.list_specs() if not spec.is_builtin]
        return list(dict.fromkeys([*listed_keys, *self._definitions, *get_active_keys()]))

    def get_builtin_spec(self, role: str, name: str) -> ComponentSpec:
        """Return the built-in component of this name, even if a plugin also uses the name."""
        return next(spec for spec in self._call_hook(role)[name] if spec.is_builtin)

    def get_provider(self, spec: ComponentSpec) -> Provider:
        return self._providers.get(spec.module_name) or Provider(spec.module_name, "unknown")

    @property
    def unknown_name_hint(self) -> str:
        """Text for an unknown name's error. The name may be in a file that failed to import."""
        return "\n".join(["List them with: dtframe plugins", *self.import_errors.values()])

    def load_directory(self, directory: str | os.PathLike[str]) -> None:
        """Import the directory's plugin files. Failures are recorded in `import_errors`."""
        path = Path(directory).resolve()
        file_names = sorted(file.name for file in path.glob(PLUGIN_FILE_PATTERN))
        if file_names or path in self.drop_ins:
            self.load_package(DropInPackage.from_directory(path, tuple(file_names)))

    def load_file(self, file: Path) -> None:
        """Import one plugin file, in addition to those already loaded from its directory."""
        directory = file.parent.resolve()
        loaded_paths = self.drop_ins[directory].plugin_paths if directory in self.drop_ins else ()
        plugin_paths = tuple(dict.fromkeys([*loaded_paths, file.name]))
        self.load_package(DropInPackage.from_directory(directory, plugin_paths))

    def load_package(self, package: DropInPackage) -> None:
        """Import a directory's plugin files, replacing any earlier version of the directory."""
        previous = self.drop_ins.get(package.directory)
        if previous:
            self._unload_package(previous)
        if not previous or previous.name != package.name:
            for module_name in package.get_imported_modules():
                del sys.modules[module_name]
        self.drop_ins[package.directory] = package
        package.install()
        for path in package.plugin_paths:
            self._import_plugin_file(package, path)
        # A helper module may define components too.
        for module_name, module in package.get_imported_modules().items():
            if path := package.module_paths.get(module_name, ""):
                file = package.directory / path
                version = sha256(package.sources[path]).hexdigest()[:VERSION_HASH_LENGTH]
                with self._record_import_error(path, file):
                    self._register_module(module, Provider(path, version, file))

    def reset(self) -> None:
        """Forget the drop-in files, and read the entry points again."""
        for module in self._manager.get_plugins():
            self._manager.unregister(module)
        self.import_errors.clear()
        self.drop_ins.clear()
        self.entry_module_names.clear()
        self._providers.clear()
        self._load_builtins()
        self._is_loaded = True  # an entry point's module may use the registry as it is imported
        for entry_point in metadata.entry_points(group=PROJECT_NAME):
            self._load_entry_point(entry_point)

    def ensure_loaded(self) -> None:
        """Load the built-ins and the entry points on the first call."""
        with self._load_lock:
            if not self._is_loaded:
                self.reset()

    def add_definition(self, spec: ComponentSpec) -> None:
        """Record a decorated function, replacing its module's earlier one of the same name."""
        self._definitions.setdefault((spec.role, spec.name), {})[spec.module_name] = spec

    def _find_listed_specs(self, role: str, name: str) -> list[ComponentSpec]:
        specs = list(self._call_hook(role).get(name, ()))
        # `__main__` is not registered with pluggy, because a notebook keeps redefining functions.
        if main_spec := self._definitions.get((role, name), {}).get("__main__"):
            specs.append(main_spec)
        return specs

    def _call_hook(self, role: str) -> dict[str, list[ComponentSpec]]:
        """Return the providers' components by name, in the order of registration."""
        if role not in self._hook_results:
            hook = getattr(self._manager.hook, get_hook_name(role))
            specs = [spec for module_specs in reversed(hook()) for spec in module_specs]
            specs_by_name: dict[str, list[ComponentSpec]] = {}
            for spec in dict.fromkeys(specs):
                specs_by_name.setdefault(spec.name, []).append(spec)
            self._hook_results[role] = specs_by_name
        return self._hook_results[role]

    def _register_module(self, module: ModuleType, provider: Provider) -> None:
        if not self._manager.is_registered(module):
            self._manager.register(module, module.__name__)
        self._providers[module.__name__] = provider
        self._hook_results.clear()

    def _import_plugin_file(self, package: DropInPackage, path: str) -> None:
        file = package.directory / path
        module_name = package.get_module_name(path)
        if path not in package.sources:
            self.import_errors[str(file)] = f"Cannot read {file} as a .py file."
        elif package.module_paths[module_name] != path:
            message = f"{path} is hidden by the package {file.stem}/. Rename one."
            self.import_errors[str(file)] = message
        else:
            with self._record_import_error(path, file):
                importlib.import_module(module_name)
                self.entry_module_names.add(module_name)

    @contextmanager
    def _record_import_error(self, name: str, file: Path) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            self.import_errors[str(file)] = _format_import_error(name, error, str(file))

    def _unload_package(self, package: DropInPackage) -> None:
        """Unregister its modules. They stay importable, for functions that are still in use."""
        for module_name in package.module_paths:
            self.entry_module_names.discard(module_name)
            self._providers.pop(module_name, None)
            if self._manager.has_plugin(module_name):
                self._manager.unregister(name=module_name)
        for path in (*package.plugin_paths, *package.sources):
            self.import_errors.pop(str(package.directory / path), None)
        self._hook_results.clear()

    def _load_builtins(self) -> None:
        provider = Provider(PROJECT_NAME, __version__)
        for file in sorted((PACKAGE_DIRECTORY / "builtin").rglob("[!_]*.py")):
            module_path = file.relative_to(PACKAGE_DIRECTORY.parent).with_suffix("")
            self._register_module(importlib.import_module(".".join(module_path.parts)), provider)

    def _load_entry_point(self, entry_point: metadata.EntryPoint) -> None:
        """Register the entry point's module, even if the entry point names a function in it."""
        if entry_point.dist:
            provider = Provider(entry_point.dist.name, entry_point.dist.version)
        else:
            provider = Provider(entry_point.name, "")
        try:
            module = importlib.import_module(entry_point.module)
        except Exception as error:
            file_name = traceback.extract_tb(error.__traceback__)[-1].filename
            message = _format_import_error(provider.name, error, file_name)
            self.import_errors[entry_point.value] = message
            return
        self._register_module(module, provider)
        self.entry_module_names.add(module.__name__)
        # A package may import its components from its submodules.
        for value in list(vars(module).values()):
            spec = get_attached_spec(value) if callable(value) else None
            if spec and spec.module_name not in self._providers:
                self._register_module(sys.modules[spec.module_name], provider)


_registry = Registry()


def get_registry() -> Registry:
    """Return the registry of this process, with the built-ins and entry points loaded."""
    _registry.ensure_loaded()
    return _registry


def register_definition(spec: ComponentSpec) -> None:
    """Make a newly decorated function nameable. This loads no other component."""
    is_loaded_by_registry = spec.is_builtin or spec.module_name.startswith(PACKAGE_PREFIX)
    if not is_loaded_by_registry:
        _registry.add_definition(spec)


def load_plugins(directory: str | os.PathLike[str] = "plugins") -> None:
    """Import the plugin files of a directory, so that their plugins can be selected by name.

    Call it again after editing a file. A file that fails to import causes a warning.

    Parameters
    ----------
    directory : str or path-like, default="plugins"
        The directory. Files whose names start with `_` are imported only by other files.

    Raises
    ------
    UserError
        If the directory does not exist.
    """
    path = Path(directory).resolve()
    if not path.is_dir():
        raise UserError(f"There is no directory {str(directory)!r} to load plugins from.")
    registry = get_registry()
    registry.load_directory(path)
    for file, message in registry.import_errors.items():
        if Path(file).parent == path:
            warnings.warn(message, stacklevel=2)


def _format_import_error(name: str, error: BaseException, file_name: str) -> str:
    reason = re.sub(rf"{PACKAGE_PREFIX}\w+\.", "", str(error))
    location = format_error_location(error, file_name)
    return f"{name} did not import: {type(error).__name__}: {reason}\n  {location}"
