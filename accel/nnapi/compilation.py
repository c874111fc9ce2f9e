"""A model, prepared for devices."""

import os
from collections.abc import Sequence
from ctypes import c_uint8

from pte.accel.nnapi.codes import BYTE_SIZE_OF_CACHE_TOKEN, ExecutePreference, ExecutePriority, Result
from pte.accel.nnapi.discovery import Device, device_list
from pte.accel.nnapi.handle import Handle, held
from pte.accel.nnapi.library import NnapiError, c_array, pinned
from pte.accel.nnapi.model import Model
from pte.core.errors import InvalidArgument


class Compilation(Handle):
    _KIND = "Compilation"

    def __init__(self, model: Model, devices: Sequence[Device] | None = None) -> None:
        """With no `devices`, NNAPI chooses, and may fall back on its own CPU code."""
        with held(model, Model) as address:
            library = model._library
            if devices is None:
                self._own(library, library.get("Compilation_create", address))
            else:
                self._own(library, library.get("Compilation_createForDevices", address, *device_list(devices)))
            self._depend_on(model)

    def set_preference(self, preference: ExecutePreference) -> None:
        self._call("setPreference", preference)

    def set_priority(self, priority: ExecutePriority) -> None:
        self._call("setPriority", priority)

    def set_caching(self, directory: str | os.PathLike[str], token: bytes) -> None:
        path, items = os.fsencode(directory), pinned(token).tolist()
        if len(items) != BYTE_SIZE_OF_CACHE_TOKEN:
            message = f"a cache token has {BYTE_SIZE_OF_CACHE_TOKEN} bytes, got {len(items)}: BAD_DATA"
            raise NnapiError(message, Result.BAD_DATA)
        if b"\0" in path:
            raise InvalidArgument(f"the cache's directory has a null character: {directory!r}")
        self._call("setCaching", path, c_array(c_uint8, items))

    def finish(self) -> None:
        self._call("finish")

    def get_preferred_memory_alignment_for_input(self, index: int) -> int:
        return self._get("getPreferredMemoryAlignmentForInput", index)

    def get_preferred_memory_padding_for_input(self, index: int) -> int:
        return self._get("getPreferredMemoryPaddingForInput", index)

    def get_preferred_memory_alignment_for_output(self, index: int) -> int:
        return self._get("getPreferredMemoryAlignmentForOutput", index)

    def get_preferred_memory_padding_for_output(self, index: int) -> int:
        return self._get("getPreferredMemoryPaddingForOutput", index)
