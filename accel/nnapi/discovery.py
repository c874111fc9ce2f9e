"""The devices that NNAPI knows."""

from collections.abc import Sequence
from ctypes import c_void_p
from dataclasses import dataclass, field
from typing import Any

from pte.accel.nnapi.codes import DeviceType
from pte.accel.nnapi.library import Library, c_array, current_library


@dataclass(frozen=True)
class Device:
    """NNAPI owns it for as long as the process lives. `feature_level` compares with a `FeatureLevel`."""

    name: str
    type: DeviceType
    version: str
    feature_level: int
    handle: int = field(repr=False)
    _library: Library = field(repr=False)

    def wait(self) -> None:
        """Blocks until the device is live."""
        self._library.call("Device_wait", self.handle)


def devices() -> list[Device]:
    library = current_library()
    return [_described(library, library.get("_getDevice", index)) for index in range(library.get("_getDeviceCount"))]


def runtime_feature_level() -> int:
    return int(current_library().call("_getRuntimeFeatureLevel"))


def device_list(devices: Sequence[Device]) -> tuple[Any, int]:
    """As C takes one: the array and its length."""
    return c_array(c_void_p, [device.handle for device in devices]), len(devices)


def _described(library: Library, handle: int) -> Device:
    name, code, version, level = (
        library.get(f"Device_get{fact}", handle) for fact in ("Name", "Type", "Version", "FeatureLevel")
    )
    kind = DeviceType(code) if code in list(DeviceType) else DeviceType.UNKNOWN
    return Device(name.decode(errors="replace"), kind, version.decode(errors="replace"), level, handle, library)
