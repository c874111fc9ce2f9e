"""ExecuTorch's process-wide settings. A backend's options tune a library that we do not use, so they are only kept."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import TypeAlias

import pte
from pte.compat.failures import as_runtime_error
from pte.graph.payloads import BACKENDS

Options: TypeAlias = Mapping[str, bool | int | str]

_SHARING_MODE = "workspace_sharing_mode"
# Those that ExecuTorch keeps, at its defaults. It ignores other keys.
_kept: dict[str, dict[str, bool | int | str]] = {
    "XnnpackBackend": {_SHARING_MODE: 2, "weight_cache_enabled": False, "packed_cache_path": ""}
}


@dataclass
class ThreadPool:
    """`size` is None until it is set, which leaves the choice to `pte.load`."""

    size: int | None = None

    def resize(self, size: int) -> None:
        """As in ExecuTorch, 0 changes nothing."""
        if not isinstance(size, Integral) or size < 0:
            raise pte.InvalidArgument(f"num_threads must be a whole number of at least 0, got {size!r}")
        self.size = int(size) or self.size


thread_pool = ThreadPool()


def set_option(backend_name: str, options: Options) -> None:
    """If one is wrong, none is set."""
    kept = _options_of(backend_name, options)
    changes = {key: value for key, value in options.items() if key in kept}
    with as_runtime_error():
        for key, value in changes.items():
            if _type_of(value) is not (wanted := _type_of(kept[key])):
                raise pte.InvalidArgument(f"{backend_name}: {key} must be of type {wanted.__name__}, got {value!r}")
            if key == _SHARING_MODE and value not in range(3):
                raise pte.InvalidArgument(f"{backend_name}: {key} must be 0, 1 or 2, got {value}")
    kept.update(changes)


def get_option(backend_name: str, options: Options) -> dict[str, bool | int | str]:
    """A key that the backend does not keep comes back with the value that it was given."""
    kept = _options_of(backend_name, options)
    return {key: kept.get(key, value) for key, value in options.items()}


def check_backend_options(backend_options: Mapping[str, Options]) -> None:
    """Those of one load, which may be for any backend."""
    if not isinstance(backend_options, Mapping):
        raise pte.InvalidType(f"backend_options must be a dict, got {type(backend_options).__name__}")
    for backend_name, options in backend_options.items():
        _check_types(backend_name, options)


def _options_of(backend_name: str, options: Options) -> dict[str, bool | int | str]:
    _check_types(backend_name, options)
    with as_runtime_error():
        if backend_name not in BACKENDS:
            raise pte.NotFound(f"there is no backend {backend_name!r}; there are {', '.join(BACKENDS)}")
    return _kept.get(backend_name, {})


def _check_types(backend_name: str, options: Options) -> None:
    if not isinstance(options, Mapping):
        raise pte.InvalidType(f"the options of {backend_name!r} must be a dict, got {type(options).__name__}")
    for key, value in options.items():
        if not isinstance(value, int | str):
            raise pte.InvalidType(f"the option {key!r} must be a bool, int or str, got {type(value).__name__}")


def _type_of(value: bool | int | str) -> type:
    return next(kind for kind in (bool, int, str) if isinstance(value, kind))
