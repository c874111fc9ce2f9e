"""Importing a library that only an extra installs."""

import importlib
from types import ModuleType

from pte.core.errors import NotSupported


def import_extra(name: str, extra: str = "llm") -> ModuleType:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise NotSupported(f"this needs {name.partition('.')[0]}; run `pip install -e '.[{extra}]'`") from error
    except OSError as error:
        raise NotSupported(f"{name} cannot load its own library: {error}") from error
