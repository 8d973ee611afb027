"""Pickling an estimator together with the components that the receiving process lacks."""

import io
import operator
import os
import pickle
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from types import LazyImportType
from typing import Any, Self

from sklearn.base import BaseEstimator
lazy import cloudpickle

from dtframe.errors import UserError
from dtframe.plugin.drop_ins import DropInPackage, get_installed_packages
from dtframe.plugin.registry import get_registry
from dtframe.plugin.resolution import COMPONENT_KEYS
from dtframe.plugin.serialized_components import SerializedComponents

CONFIG_ATTRIBUTES = (*COMPONENT_KEYS, "recipe", "_params")  # these may hold decorated functions


class PluginPicklingMixin(BaseEstimator):
    """Pickles a decorated function by value if it cannot be imported.

    An unfitted estimator also includes the user's other components, because a parameter search sets
    their names only inside its workers. The unpickled estimator and its clones keep those
    components to themselves.
    """

    _pickled_components: SerializedComponents | None = None

    def _use_pickled_components(self) -> AbstractContextManager[None]:
        """Return a context in which the names of the components from the pickle resolve."""
        if self._pickled_components is None:
            return nullcontext()
        return self._pickled_components.activate()

    def __sklearn_clone__(self) -> Self:
        clone = super().__sklearn_clone__()
        if self._pickled_components is not None:
            clone._pickled_components = self._pickled_components
        return clone

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        configs = {name: state.pop(name) for name in CONFIG_ATTRIBUTES if name in state}
        config_pickle = _pickle_by_value(configs)
        state["_config_pickle"] = config_pickle
        state["_drop_in_packages"] = _find_drop_in_packages([config_pickle])
        state.pop("_pickled_components", None)
        if "model_" not in state:
            with self._use_pickled_components():
                components = _serialize_user_components()
            if components.keys:
                state["_pickled_components"] = components
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Unpickling a function imports its helper modules, so their source must be importable.
        for package in state.pop("_drop_in_packages"):
            package.install()
        configs = pickle.loads(state.pop("_config_pickle"))
        super().__setstate__(state | configs)


def _serialize_user_components() -> SerializedComponents:
    """Pickle every component that is not built in. A failure is raised only if its name is used."""
    registry = get_registry()
    pickles = {}
    error_messages = {}
    for role, name in registry.list_user_keys():
        try:
            pickles[role, name] = _pickle_by_value(registry.get_spec(role, name))
        except UserError as error:
            error_messages[role, name] = str(error)
        except Exception as error:
            error_messages[role, name] = (
                f"The plugin {name!r} cannot be sent to another process ({error}). Use n_jobs=1."
            )
    return SerializedComponents(pickles, error_messages, _find_drop_in_packages(pickles.values()))


def _pickle_by_value(value: Any) -> bytes:
    """Pickle the functions of drop-in files by value, and their helper modules by reference."""
    for package in get_installed_packages():
        modules = package.get_imported_modules()
        for module_name in modules.keys() & map(package.get_module_name, package.plugin_paths):
            cloudpickle.register_pickle_by_value(modules[module_name])

    class Pickler(cloudpickle.Pickler):
        dispatch_table = cloudpickle.Pickler.dispatch_table.new_child(
            {LazyImportType: _reduce_lazy_import}
        )

    stream = io.BytesIO()
    Pickler(stream).dump(value)
    return stream.getvalue()


def _reduce_lazy_import(lazy_import: Any) -> tuple[Any, ...]:
    """Pickle an unresolved `lazy import`, which cloudpickle rejects, as the imported object."""
    return operator.getitem, ([lazy_import.resolve()], 0)


def _find_drop_in_packages(pickles: Iterable[bytes]) -> list[DropInPackage]:
    """Return the packages that these pickles refer to, with only the modules that they import."""
    payload = b"".join(pickles)
    packages = []
    for package in get_installed_packages():
        module_names = [name for name in package.module_paths if os.fsencode(name) in payload]
        if module_names:
            packages.append(package.select_imported(module_names))
    return packages
