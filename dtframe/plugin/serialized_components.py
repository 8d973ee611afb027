"""Components that an estimator brought from the process that pickled it.

A worker process has run neither the user's notebook nor `load_plugins`, so it lacks their
components. They belong to the unpickled estimator, and their names resolve only while it is active.
"""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
lazy import multiprocessing

from dtframe.errors import UserError
from dtframe.plugin.component import ComponentSpec
from dtframe.plugin.drop_ins import DropInPackage

type ComponentKey = tuple[str, str]  # role, name


@dataclass(frozen=True, eq=False)
class SerializedComponents:
    """Pickled specs by role and name. Each is unpickled when its name is first resolved."""

    pickles: dict[ComponentKey, bytes]
    error_messages: dict[ComponentKey, str]  # for names that were ambiguous or failed to pickle
    drop_in_packages: list[DropInPackage]  # the helper modules that the pickles import
    _loaded_specs: dict[ComponentKey, ComponentSpec] = field(default_factory=dict, init=False)

    @property
    def keys(self) -> list[ComponentKey]:
        return [*self.pickles, *self.error_messages]

    def load_spec(self, key: ComponentKey) -> ComponentSpec:
        if key in self.error_messages:
            raise UserError(self.error_messages[key])
        if key not in self._loaded_specs:
            for package in self.drop_in_packages:
                package.install()
            self._loaded_specs.setdefault(key, pickle.loads(self.pickles[key]))
        return self._loaded_specs[key]

    @contextmanager
    def activate(self) -> Iterator[None]:
        """Let the names of these components resolve inside the `with` block."""
        token = _active_components.set(self)
        try:
            yield
        finally:
            _active_components.reset(token)


_active_components: ContextVar[SerializedComponents | None] = ContextVar(
    "active_components", default=None
)


def get_active_keys() -> list[ComponentKey]:
    components = _active_components.get()
    return components.keys if components else []


def find_active_spec(key: ComponentKey, is_defined_locally: bool) -> ComponentSpec | None:
    """Return the serialized component that `key` means here, if any.

    A worker uses the sender's definition of a name. Any other process prefers its own.
    """
    components = _active_components.get()
    if components is None or key not in components.keys:
        return None
    is_worker = multiprocessing.parent_process() is not None
    if is_defined_locally and not is_worker:
        return None
    return components.load_spec(key)
