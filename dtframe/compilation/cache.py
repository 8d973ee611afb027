"""numba's disk cache, with a `KernelKey` in each file name.

numba checks only the file that defines a function, though it compiles helpers and constants from
other files into it. The key is in the file name, and not in numba's source stamp, because numba
writes a new index before the code that the index names: after a failed or interrupted write, a new
stamp would validate the old code.
"""

import re
from contextlib import suppress
from functools import partial
from pathlib import Path
from pickle import UnpicklingError
from types import FunctionType
from typing import Any

from numba.core.caching import CompileResultCacheImpl, FunctionCache, NullCache

from dtframe.compilation.keys import KernelKey, compute_key
from dtframe.sources import get_dtframe_digest, hash_dtframe_sources

# RuntimeError means that numba found no writable directory; the last two, a truncated file.
CACHE_ERRORS = (OSError, RuntimeError, EOFError, UnpicklingError)
FILE_NAME = re.compile(
    r"(?P<function>.+)-(?P<line>\w+)\.py\w+"
    r"(\.dtframe-(?P<module_digest>\w+)-(?P<value_digest>\w+))?(\.\d+\.nbc|\.nbi)"
)


class KernelCache(NullCache):
    """The cache of one dispatcher. It only saves time, so its errors do not stop the work."""

    def __init__(self, function: FunctionType) -> None:
        get_dtframe_digest()  # taken during import, when the files are what the process runs
        self._function = function
        self._files: _KeyedFunctionCache | None = None

    @property
    def cache_path(self) -> str | None:
        return self._files.cache_path if self._files else None

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        """numba calls this just before it would compile, so the key has the current globals."""
        self._files = None
        with suppress(*CACHE_ERRORS):
            self._files = _KeyedFunctionCache(self._function, compute_key(self._function))
            return self._files.load_overload(signature, target_context)
        return None

    def save_overload(self, signature: Any, compile_result: Any) -> None:
        # After an upgrade under a running process, the code may mix modules of both versions.
        if self._files and hash_dtframe_sources() == get_dtframe_digest():
            with suppress(*CACHE_ERRORS):
                self._files.delete_stale_files()
                self._files.save_overload(signature, compile_result)

    def flush(self) -> None:
        if self._files:
            self._files.flush()


class _KeyedCacheImpl(CompileResultCacheImpl):
    def __init__(self, function: FunctionType, key: KernelKey) -> None:
        self._key = key
        super().__init__(function)

    def get_filename_base(self, fullname: str, abiflags: str) -> str:
        return f"{super().get_filename_base(fullname, abiflags)}.dtframe-{'-'.join(self._key)}"


class _KeyedFunctionCache(FunctionCache):
    def __init__(self, function: FunctionType, key: KernelKey) -> None:
        self._impl_class = partial(_KeyedCacheImpl, key=key)
        self._source_file = Path(function.__code__.co_filename)
        super().__init__(function)

    def delete_stale_files(self) -> None:
        """Those of other versions of this kernel's module, and of modules that no longer exist."""
        current = FILE_NAME.fullmatch(f"{self._impl.filename_base}.nbi")
        for file in Path(self.cache_path).iterdir():
            other = FILE_NAME.fullmatch(file.name)
            if current and other and self._is_stale(other, current):
                with suppress(OSError):
                    file.unlink()

    def _is_stale(self, other: re.Match[str], current: re.Match[str]) -> bool:
        is_same_function = other["function"] == current["function"]
        if other["module_digest"] is None:  # written by plain numba, maybe for another function
            return is_same_function
        module_stem = other["function"].partition(".")[0]
        if module_stem != current["function"].partition(".")[0]:
            return not any(self._source_file.parent.glob(f"{module_stem}.*py"))
        if other["module_digest"] != current["module_digest"]:
            return True
        is_same_kernel = is_same_function and other["line"] == current["line"]
        return is_same_kernel and other["value_digest"] != current["value_digest"]
