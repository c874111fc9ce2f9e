"""From a command line to a call: the method that it names, and the model with its weights."""

import os
from argparse import Namespace
from collections.abc import Sequence
from typing import Any

from pte.core.errors import InvalidArgument
from pte.core.files import require_writable
from pte.format.data_map import FlatTensorDataMap, NamedDataMap, merge_data_maps
from pte.format.loaders import MmapDataLoader
from pte.format.program import ProgramFile
from pte.format.records import MethodRecord
from pte.runtime.module import Module, load
from pte.tools.progress import progress


def chosen_method(options: Namespace) -> MethodRecord:
    file = ProgramFile(MmapDataLoader(options.file))
    default = file.method_names[0] if len(file.method_names) == 1 else "forward"
    return file.method(default if options.method is None else options.method)


def load_data(paths: Sequence[str]) -> NamedDataMap | None:
    return merge_data_maps(map(FlatTensorDataMap.load, paths)) if paths else None


def load_model(options: Namespace, **overrides: Any) -> Module:
    chosen = {"data": load_data(options.data), "backend": options.backend, "threads": options.threads} | overrides
    with progress("loading"):
        return load(options.file, **chosen)


def require_other_file(path: str, options: Namespace) -> None:
    """Refuse an output path that cannot be written, or that is one of the files being read."""
    require_writable(path)
    sources = [options.file, *options.data, *getattr(options, "inputs", ())]
    if os.path.exists(path) and any(os.path.exists(source) and os.path.samefile(path, source) for source in sources):
        raise InvalidArgument(f"{path} is an input of this command, and would be lost")
