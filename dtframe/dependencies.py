"""The code that a module depends on, found by following the import statements in its source."""

import sys
import sysconfig
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from importlib.machinery import EXTENSION_SUFFIXES, ModuleSpec
from importlib.util import find_spec, spec_from_file_location
from pathlib import Path
lazy from importlib import metadata

lazy from packaging.requirements import Requirement

from dtframe.sources import SourcePackage, hash_sources, read_sources

# Import name: distribution name. They decide every result, and their version identifies them.
CORE_LIBRARIES = {
    "llvmlite": "llvmlite",
    "numba": "numba",
    "numpy": "numpy",
    "pandas": "pandas",
    "pyarrow": "pyarrow",
    "scipy": "scipy",
    "sklearn": "scikit-learn",
}


@dataclass
class Dependencies:
    """Everything that some modules import, directly or not, but dtframe and `CORE_LIBRARIES`."""

    module_names: set[str] = field(default_factory=set)
    drop_in_sources: dict[str, bytes] = field(default_factory=dict)  # by relative path
    package_digests: dict[str, str] = field(default_factory=dict)  # of Python source, by name
    library_digests: dict[str, str] = field(default_factory=dict)  # these vary with the platform
    strings: set[str] = field(default_factory=set)  # the string literals of the parsed modules


@dataclass(frozen=True)
class _LocatedPackage:
    source: SourcePackage
    is_drop_in: bool = False
    is_installed: bool = False  # a distribution lists its files, so it is not editable
    platform_digest: str = ""  # of extension modules, and versions of it and its requirements


class DependencyScanner:
    """Reads each package once, so later edits to its files do not change a scanner's results.

    With `only_package`, imports of any other top-level package are ignored.
    """

    def __init__(self, only_package: str | None = None) -> None:
        self._only_package = only_package
        self._packages: dict[str, _LocatedPackage | None] = {}

    def scan(self, module_names: Iterable[str]) -> Dependencies:
        """Follow imports from these modules. It imports nothing.

        An installed library is not parsed, unless one of `module_names` is in it: its
        distribution's requirements stand for its imports.
        """
        pending_names = list(module_names)
        root_names = {name.partition(".")[0] for name in pending_names}
        dependencies = Dependencies()
        while pending_names:
            module_name = pending_names.pop()
            package_name = module_name.partition(".")[0]
            is_ignored = self._only_package not in (None, package_name)
            if is_ignored or module_name in dependencies.module_names:
                continue
            if package_name not in self._packages:
                self._packages[package_name] = _locate_package(package_name)
            if (package := self._packages[package_name]) is None:
                continue
            dependencies.module_names.add(module_name)
            source = package.source
            if package.is_installed and package_name not in root_names:
                dependencies.library_digests[package_name] = source.digest + package.platform_digest
                continue

            if not package.is_drop_in:
                dependencies.package_digests[package_name] = source.digest
                dependencies.library_digests[package_name] = package.platform_digest
            elif path := source.module_paths.get(module_name):
                dependencies.drop_in_sources[path] = source.sources[path]
            references = source.get_references(module_name)
            dependencies.strings |= references.strings
            pending_names += references.imports
            pending_names.append(module_name.rpartition(".")[0] or module_name)  # its parent
        return dependencies


@cache
def get_core_versions() -> dict[str, str]:
    versions = {name: metadata.version(name) for name in CORE_LIBRARIES.values()}
    return versions | {"python": sys.version.partition(" ")[0]}


def _locate_package(name: str) -> _LocatedPackage | None:
    """None for dtframe, a core library, the standard library and a name that does not import."""
    if name == "dtframe" or name in CORE_LIBRARIES or (spec := _find_spec(name)) is None:
        return None
    if isinstance(spec.loader_state, SourcePackage):
        return _LocatedPackage(spec.loader_state, is_drop_in=True)
    paths = [Path(directory) for directory in spec.submodule_search_locations or []]
    if not paths and spec.has_location:
        paths = [Path(spec.origin or "")]
    if not paths or _is_standard_library(name, paths[0]):
        return None

    distributions = _find_distributions(paths[0])
    # Extension modules may take gigabytes, and a distribution's RECORD has their hashes.
    suffixes = (".py",) if distributions else (".py", *EXTENSION_SUFFIXES)
    files: dict[str, bytes] = {}
    for path in reversed(paths):  # a namespace package has several, and the first one wins
        if path.is_dir():
            files |= read_sources(path, suffixes)
        else:
            with suppress(OSError):
                files[f"__init__{path.suffix}"] = path.read_bytes()
    sources = {path: content for path, content in files.items() if path.endswith(".py")}
    platform_files = {path: content for path, content in files.items() if path not in sources}
    platform_files["versions"] = repr(sorted(_get_versions(distributions).items())).encode()
    platform_files["RECORD"] = repr(_get_extension_records(distributions)).encode()
    return _LocatedPackage(
        SourcePackage(name, sources),
        is_installed=bool(distributions),
        platform_digest=hash_sources(platform_files),
    )


def _find_spec(name: str) -> ModuleSpec | None:
    try:
        return find_spec(name)
    except ImportError, ValueError:  # ValueError: imported without a spec, as a script is
        file = getattr(sys.modules.get(name), "__file__", None)
        return spec_from_file_location(name, file) if file else None


def _is_standard_library(name: str, path: Path) -> bool:
    return name in sys.stdlib_module_names and path.is_relative_to(sysconfig.get_path("stdlib"))


def _find_distributions(path: Path) -> list[metadata.Distribution]:
    """Those that installed the top-level file or directory `path`.

    Searching RECORD as text takes a small fraction of the time of `packages_distributions`.
    """
    prefix = f"\n{path.name}{'/' if path.is_dir() else ','}"
    return [
        distribution
        for distribution in metadata.distributions(path=[str(path.parent)])
        if prefix in f"\n{distribution.read_text('RECORD')}"
    ]


def _get_extension_records(distributions: list[metadata.Distribution]) -> list[str]:
    return sorted(
        line
        for distribution in distributions
        for line in (distribution.read_text("RECORD") or "").splitlines()
        if line.partition(",")[0].endswith(tuple(EXTENSION_SUFFIXES))
    )


def _get_versions(distributions: list[metadata.Distribution]) -> dict[str, str]:
    """Of these distributions and, transitively, of their installed non-optional requirements."""
    versions: dict[str, str] = {}
    pending_distributions = list(distributions)
    while pending_distributions:
        distribution = pending_distributions.pop()
        if distribution.name in versions or distribution.name == "dtframe":
            continue
        versions[distribution.name] = distribution.version
        for text in distribution.requires or []:
            with suppress(metadata.PackageNotFoundError, ValueError):
                requirement = Requirement(text)
                if requirement.marker is None or requirement.marker.evaluate():
                    pending_distributions.append(metadata.distribution(requirement.name))
    return versions
