"""The code and files that determine a run's result, so that a change to any of them is detected."""

import hashlib
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from dtframe.dependencies import Dependencies, DependencyScanner, get_core_versions
from dtframe.errors import UserError
from dtframe.plugin.component import ComponentSpec
from dtframe.plugin.components import Components
from dtframe.plugin.registry import get_registry
from dtframe.sources import get_dtframe_digest, hash_sources


@dataclass(frozen=True)
class Provenance:
    """The origin of a run's components, and digests of everything that they depend on."""

    providers: dict[str, str]  # the provider and its version, by "ROLE.NAME"
    sources: dict[str, bytes]  # the drop-in files and helper modules in use, as they were loaded
    input_digests: dict[str, str]  # of each package's source and each file, by description
    library_versions: dict[str, str]  # a version or a digest by name; these vary by platform

    @classmethod
    def from_components(cls, components: Components, scanner: DependencyScanner) -> Provenance:
        specs = list(dict.fromkeys(component.spec for component in components.all))
        providers = {}
        for spec in specs:
            provider = get_registry().get_provider(spec)
            providers[f"{spec.role}.{spec.name}"] = f"{provider.name} {provider.version}"
        parameter_values = [list(component.params.values()) for component in components.all]
        parameter_strings = set(_find_strings(parameter_values))
        dependencies = _scan_dependencies(specs, parameter_strings, scanner)

        input_digests = {
            "the source of dtframe": get_dtframe_digest(),
            "the drop-in plugins": hash_sources(dependencies.drop_in_sources),
        }
        for package_name, digest in dependencies.package_digests.items():
            input_digests[f"the source of {package_name}"] = digest
        for text in parameter_strings:
            file_digests = _hash_path(text)
            if file_digests:
                input_digests[f"the contents of {text}"] = repr(file_digests)
        library_versions = get_core_versions() | dependencies.library_digests
        return cls(providers, dependencies.drop_in_sources, input_digests, library_versions)

    @property
    def digest(self) -> str:
        mappings = (self.providers, self.input_digests, self.library_versions)
        text = repr([sorted(mapping.items()) for mapping in mappings])
        return hashlib.sha256(text.encode()).hexdigest()


def _scan_dependencies(
    specs: list[ComponentSpec], parameter_strings: set[str], scanner: DependencyScanner
) -> Dependencies:
    """Scan these components, and those that a parameter or a string literal in their code names."""
    user_specs = [spec for spec in get_registry().list_specs() if not spec.is_builtin]
    module_names: set[str] = set()
    for spec in specs:
        module_names |= _get_defining_modules(spec, scanner)
    while True:
        dependencies = scanner.scan(module_names)
        previous_count = len(module_names)
        for spec in user_specs:
            if spec.name in parameter_strings or spec.name in dependencies.strings:
                module_names |= _get_defining_modules(spec, scanner)
        if len(module_names) == previous_count:
            return dependencies


def _get_defining_modules(spec: ComponentSpec, scanner: DependencyScanner) -> set[str]:
    """Return the function's module and, for a helper module, the plugins that import it.

    Such a plugin may have configured the component, for example by calling a factory.
    """
    if spec.is_builtin:
        return set()
    module_name = spec.function.__module__
    entry_names = get_registry().entry_module_names
    if module_name in entry_names:
        return {module_name}
    importers = {name for name in entry_names if module_name in scanner.scan([name]).module_names}
    return {module_name} | importers


def _find_strings(value: object) -> Iterator[str]:
    """Yield the strings and paths in a parameter's value, at any depth."""
    if isinstance(value, str | os.PathLike):
        yield os.fsdecode(value)
    elif isinstance(value, Mapping):
        yield from _find_strings(list(value.items()))
    elif isinstance(value, list | tuple | set | frozenset):
        for item in value:
            yield from _find_strings(item)


def _hash_path(text: str) -> list[tuple[str, str]]:
    """Return the relative path and digest of each file that `text` names, or that is under it."""
    root = Path(os.path.expanduser(text))
    paths = [root]
    # A separator such as "/", "." or "~" is also the path of a directory.
    if any(map(str.isalnum, text)) and os.path.isdir(root):
        paths = sorted(root.rglob("*"))
    digests = []
    for path in filter(os.path.isfile, paths):
        status = path.stat()
        version = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        digests.append((path.relative_to(root).as_posix(), _hash_file(path.absolute(), version)))
    return digests


@cache
def _hash_file(path: Path, version: tuple[int, ...]) -> str:
    """Hash a file. `version` is only a cache key, so that a sweep reads an unchanged file once."""
    try:
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError as error:
        raise UserError(f"Cannot read {path}, which a parameter names: {error.strerror}.") from None
