"""Digests of everything that numba compiles into a kernel, which identify its cached code."""

import enum
from collections.abc import Iterator
from hashlib import sha256
from types import CodeType, FunctionType, ModuleType
from typing import NamedTuple

import numba
import numpy as np

from dtframe.dependencies import CORE_LIBRARIES, DependencyScanner
from dtframe.sources import get_dtframe_digest

SCALAR_TYPES = (int, float, complex, str, bytes, slice, np.generic, np.dtype, enum.Enum)


class KernelKey(NamedTuple):
    module_digest: str  # of the source that its module imports; equal for a module's kernels
    value_digest: str  # of the functions and constants that it refers to


def compute_key(function: FunctionType) -> KernelKey:
    """dtframe's source identifies its own kernels. A plugin's kernel needs two more checks.

    Source files cover what has no Python value, such as a `numba.extending.overload`. Values cover
    what no source file shows: a notebook's globals, a constant that was read from a data file, and
    a module that was edited after it was imported.
    """
    versions = (get_dtframe_digest(), numba.__version__)
    module_name = str(function.__module__)
    if module_name.startswith("dtframe."):
        return KernelKey(_hash(versions), "0")
    dependencies = DependencyScanner().scan([module_name])
    digests = (dependencies.package_digests, dependencies.library_digests)
    # A drop-in module's name holds the digest of its directory.
    sorted_digests = [sorted(mapping.items()) for mapping in digests]
    module_digest = _hash((versions, module_name, sorted_digests))
    return KernelKey(module_digest, _hash(list(_describe_function(function, {function}))))


def _hash(value: object) -> str:
    return sha256(repr(value).encode()).hexdigest()[:16]


def _describe_function(function: FunctionType, visited: set[object]) -> Iterator[object]:
    """Its bytecode, defaults and globals. numba's own index covers a kernel's closure."""
    code_objects = list(_walk_code(function.__code__))
    names = tuple(name for code in code_objects for name in code.co_names)
    values = [function.__defaults__, *(function.__globals__.get(name) for name in names)]
    for code in code_objects:
        yield code.co_code, code.co_names
        values.append(code.co_consts)
    yield from _describe_value(tuple(values), names, visited)


def _describe_value(
    value: object, attribute_names: tuple[str, ...], visited: set[object]
) -> Iterator[object]:
    """Of a module or a class, only `attribute_names` are read."""
    if numba.extending.is_jitted(value):
        value = value.py_func  # type: ignore[attr-defined]
    yield type(value).__name__
    match value:
        case np.ndarray():
            yield value.dtype.descr, value.shape, sha256(value.tobytes()).digest()
        case _ if isinstance(value, SCALAR_TYPES):
            yield repr(value)
        case frozenset():
            yield sorted(map(repr, value))
        case tuple():
            yield len(value), getattr(value, "_fields", None)
            for item in value:
                yield from _describe_value(item, attribute_names, visited)
        case FunctionType() if value not in visited and not _is_versioned(value.__module__):
            visited.add(value)
            yield from _describe_function(value, visited)
            closure = tuple(cell.cell_contents for cell in value.__closure__ or ())
            yield from _describe_value(closure, value.__code__.co_names, visited)
        case ModuleType() | type() if (value, attribute_names) not in visited:
            visited.add((value, attribute_names))
            yield value.__name__
            if not _is_versioned(value.__module__ if isinstance(value, type) else value.__name__):
                attributes = tuple(vars(value).get(name) for name in attribute_names)
                yield from _describe_value(attributes, attribute_names, visited)
        case _ if callable(value):
            yield getattr(value, "__name__", None)


def _is_versioned(module_name: str | None) -> bool:
    return str(module_name).partition(".")[0] in ("dtframe", *CORE_LIBRARIES)


def _walk_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _walk_code(constant)
