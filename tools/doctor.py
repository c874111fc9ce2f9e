"""`pte doctor`: which copy of `pte` this is, and what it can use on this machine."""

import platform
import sys
from pathlib import Path

import numpy as np

import pte
from pte.accel.delegation.trust import distrust, trusted_device
from pte.core.errors import Error
from pte.kernels import native
from pte.plan.targets import DELEGATES
from pte.runtime.backends import available_backends
from pte.tools.parser import Parser
from pte.tools.terminal import show


def main(argv: list[str]) -> int:
    Parser("doctor", "Show the installation, the native engine and the backends.", "pte doctor").parse_args(argv)
    engine = native.status()
    show(
        f"pte        {pte.__version__}, imported from {Path(pte.__file__).parent}",
        f"python     {platform.python_version()}, {sys.executable}",
        f"numpy      {np.__version__}",
        f"machine    {platform.system()} {platform.machine()}",
    )
    if engine.available:
        show(f"engine     {engine.isa} (this machine can use {', '.join(engine.isas)})")
    else:
        show(f"engine     none, so programs run on NumPy: {engine.reason}")
    show(f"threads    {native.default_threads()}")
    show(*(f"{name:11}{_delegate(name)}" for name in DELEGATES))
    show(f"backends   {', '.join(available_backends())}")
    return 0


def _delegate(name: str) -> str:
    try:
        description = trusted_device(name, named=True).description
    except Error as error:
        return f"none: {error}"
    reason = distrust(name, named=False)
    return f"{description}; used only when named, as {reason}" if reason else description
