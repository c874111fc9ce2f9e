"""From a command line to a call: the method that it names, and the model with its weights."""

from argparse import Namespace
from collections.abc import Sequence
from typing import Any

from pte.core.errors import InvalidArgument
from pte.core.files import require_writable, would_replace
from pte.format.data_map import FlatTensorDataMap, NamedDataMap, merge_data_maps
from pte.format.loaders import MmapDataLoader
from pte.format.program import ProgramFile
from pte.format.records import MethodRecord
from pte.runtime.module import Module, load
from pte.tools.array_files import split_selection
from pte.tools.progress import progress


def chosen_method(options: Namespace) -> MethodRecord:
    file = ProgramFile(MmapDataLoader(options.file))
    default = file.method_names[0] if len(file.method_names) == 1 else "forward"
    return file.method(default if options.method is None else options.method)


def load_data(paths: Sequence[str]) -> NamedDataMap | None:
    return merge_data_maps(map(FlatTensorDataMap.load, paths)) if paths else None


def load_model(options: Namespace, **overrides: Any) -> Module:
    chosen = {"data": load_data(options.data), "backend": options.backend, "threads": options.threads}
    with progress("loading"):
        return load(options.file, cache=options.cache, **chosen | overrides)


def require_other_file(path: str, options: Namespace, *also_read: str | None) -> None:
    """Refuse an output path that cannot be written, or that is one of the files being read."""
    require_writable(path)
    inputs = (split_selection(argument)[0] for argument in getattr(options, "inputs", ()))
    for source in filter(None, (options.file, *options.data, *inputs, *also_read)):
        if would_replace(path, source):
            alias = "" if source == path else f" ({source})"
            raise InvalidArgument(f"{path} is an input of this command{alias}, and would be lost; name another file")
