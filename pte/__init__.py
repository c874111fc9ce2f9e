"""Run ExecuTorch programs (.pte) without PyTorch.

Names are imported on first use, so that checking a header loads neither NumPy nor the engine.
"""

import os as _os

# Before anything is imported on first use, which a fork may interrupt.
from pte.core import forks as _forks  # noqa: F401

__version__ = "0.1.0"

# Where git makes no symbolic links, as on Windows, it leaves small files here in place of a clone's four other folders.
if _os.path.isfile(_os.path.join(__path__[0], "kernels")):
    __path__.append(_os.path.dirname(__path__[0]))

# Importing `typing` for this constant would take longer than checking a header does.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from pte.core.errors import AccessFailed as AccessFailed
    from pte.core.errors import Error as Error
    from pte.core.errors import Internal as Internal
    from pte.core.errors import Interrupted as Interrupted
    from pte.core.errors import InvalidArgument as InvalidArgument
    from pte.core.errors import InvalidExternalData as InvalidExternalData
    from pte.core.errors import InvalidProgram as InvalidProgram
    from pte.core.errors import InvalidState as InvalidState
    from pte.core.errors import InvalidType as InvalidType
    from pte.core.errors import MemoryAllocationFailed as MemoryAllocationFailed
    from pte.core.errors import NotFound as NotFound
    from pte.core.errors import NotSupported as NotSupported
    from pte.core.errors import OperatorMissing as OperatorMissing
    from pte.core.errors import TimedOut as TimedOut
    from pte.core.evalue import EValue as EValue
    from pte.core.scalar_type import ScalarType as ScalarType
    from pte.core.scalar_type import ShapeDynamism as ShapeDynamism
    from pte.core.tag import Tag as Tag
    from pte.core.tensor import Tensor as Tensor
    from pte.core.tensor_ptr import TensorPtr as TensorPtr
    from pte.core.tensor_ptr import TensorPtrBuilder as TensorPtrBuilder
    from pte.format.data_map import FlatTensorDataMap as FlatTensorDataMap
    from pte.format.data_map import NamedDataMap as NamedDataMap
    from pte.format.header import HeaderStatus as HeaderStatus
    from pte.format.header import check_header as check_header
    from pte.format.loaders import BufferDataLoader as BufferDataLoader
    from pte.format.loaders import DataLoader as DataLoader
    from pte.format.loaders import FileDataLoader as FileDataLoader
    from pte.format.loaders import MmapDataLoader as MmapDataLoader
    from pte.format.program import ProgramVerification as ProgramVerification
    from pte.memory import BufferMemoryAllocator as BufferMemoryAllocator
    from pte.memory import HierarchicalAllocator as HierarchicalAllocator
    from pte.memory import MemoryManager as MemoryManager
    from pte.memory import MemoryRequirements as MemoryRequirements
    from pte.runtime.backends import available_backends as available_backends
    from pte.runtime.custom import CustomOperator as CustomOperator
    from pte.runtime.held import HeldMethod as HeldMethod
    from pte.runtime.meta import MethodMeta as MethodMeta
    from pte.runtime.meta import TensorInfo as TensorInfo
    from pte.runtime.method import Execution as Execution
    from pte.runtime.method import Method as Method
    from pte.runtime.method import Outputs as Outputs
    from pte.runtime.module import Module as Module
    from pte.runtime.module import load as load
    from pte.runtime.program import Program as Program
    from pte.runtime.tracing import Event as Event
    from pte.runtime.tracing import EventTracer as EventTracer
    from pte.tasks.chat import Chat as Chat
    from pte.tasks.generation import Generation as Generation
    from pte.tasks.generation import generate as generate
    from pte.tasks.transcription import Segment as Segment
    from pte.tasks.transcription import Transcript as Transcript
    from pte.tasks.transcription import transcribe as transcribe

_EXPORTS = {
    "core.errors": (
        "AccessFailed",
        "Error",
        "Internal",
        "Interrupted",
        "InvalidArgument",
        "InvalidExternalData",
        "InvalidProgram",
        "InvalidState",
        "InvalidType",
        "MemoryAllocationFailed",
        "NotFound",
        "NotSupported",
        "OperatorMissing",
        "TimedOut",
    ),
    "core.evalue": ("EValue",),
    "core.scalar_type": ("ScalarType", "ShapeDynamism"),
    "core.tag": ("Tag",),
    "core.tensor": ("Tensor",),
    "core.tensor_ptr": ("TensorPtr", "TensorPtrBuilder"),
    "format.data_map": ("FlatTensorDataMap", "NamedDataMap"),
    "format.header": ("HeaderStatus", "check_header"),
    "format.loaders": ("BufferDataLoader", "DataLoader", "FileDataLoader", "MmapDataLoader"),
    "format.program": ("ProgramVerification",),
    "memory": ("BufferMemoryAllocator", "HierarchicalAllocator", "MemoryManager", "MemoryRequirements"),
    "runtime.backends": ("available_backends",),
    "runtime.custom": ("CustomOperator",),
    "runtime.held": ("HeldMethod",),
    "runtime.meta": ("MethodMeta", "TensorInfo"),
    "runtime.method": ("Execution", "Method", "Outputs"),
    "runtime.module": ("Module", "load"),
    "runtime.program": ("Program",),
    "runtime.tracing": ("Event", "EventTracer"),
    "tasks.chat": ("Chat",),
    "tasks.generation": ("Generation", "generate"),
    "tasks.transcription": ("Segment", "Transcript", "transcribe"),
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}

if not TYPE_CHECKING:
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'pte' has no attribute {name!r}")
        value = globals()[name] = getattr(__import__(f"pte.{_HOMES[name]}", fromlist=[name]), name)
        return value

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
