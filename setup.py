"""Builds the native engine, unless there is no compiler or PTE_PURE is 1. All else is in pyproject.toml."""

import os
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from glob import glob
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext


class BuildInParallel(build_ext):
    """Each instruction set is a source file that takes several seconds, and setuptools compiles them in turn."""

    def build_extension(self, extension):
        compile_all = self.compiler.compile

        def compile_each(sources, **options):
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                return [
                    path for paths in pool.map(lambda one: compile_all([one], **options), sources) for path in paths
                ]

        self.compiler.compile = compile_each
        super().build_extension(extension)

    def copy_extensions_to_source(self):
        """Python would prefer an older build that is named for its version."""
        for older in Path("kernels/native").glob("_engine.*.so"):
            older.unlink()
        super().copy_extensions_to_source()


# One build serves every Python from 3.10 on, but for the free-threaded ones, which have no stable ABI.
is_stable = not sysconfig.get_config_var("Py_GIL_DISABLED")

# Kernels view the same bytes as several types, and never read errno.
flags = ["-std=gnu11", "-O3", "-g0", "-fno-strict-aliasing", "-fno-math-errno", "-fvisibility=hidden"]

engine = Extension(
    "pte.kernels.native._engine",
    sources=["kernels/native/_engine.pyx", *sorted(glob("kernels/native/src/*.c"))],
    depends=sorted(glob("kernels/native/src/**/*.h", recursive=True)),
    include_dirs=["kernels/native"],
    extra_compile_args=[*flags, "-pthread"],
    # The compiler knows whether threads need a library: older glibc's do, and Android has none.
    extra_link_args=["-pthread"],
    libraries=["m"],
    define_macros=[("Py_LIMITED_API", "0x030A0000")] if is_stable else [],
    py_limited_api=is_stable,
    optional=True,
)

setup(
    ext_modules=[] if os.environ.get("PTE_PURE") == "1" else [engine],
    cmdclass={"build_ext": BuildInParallel},
    options={"bdist_wheel": {"py_limited_api": "cp310"}} if is_stable else {},
)
