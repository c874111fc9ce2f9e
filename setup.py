"""Builds the native engine, unless there is no compiler or PTE_PURE is 1. All else is in pyproject.toml.

PTE_WINDOWS_PYTHON, the folder of a Python for Windows, makes another system build the Windows wheel.
"""

import os
import shlex
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from glob import glob
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError

windows_python = os.environ.get("PTE_WINDOWS_PYTHON")
if windows_python:
    # This names the wheel, and keeps its build folders apart from the host's.
    os.environ["_PYTHON_HOST_PLATFORM"] = "win-amd64"
elif sys.platform == "win32":
    windows_python = sys.base_prefix

# One build serves every Python from 3.10 on, but for the free-threaded ones, which have no stable ABI.
is_stable = not sysconfig.get_config_var("Py_GIL_DISABLED")

# Kernels view the same bytes as several types, and never read errno.
flags = ["-std=gnu11", "-O3", "-g0", "-fno-strict-aliasing", "-fno-math-errno", "-fvisibility=hidden"]


def own_flags(source):
    """The scalar kernels run here only to check those of a C library, so their size matters more than their speed."""
    return ["-Os"] if Path(source).name == "isa_scalar.c" else []


def in_parallel(compile_one, sources):
    """Each instruction set is a source file that takes several seconds, and setuptools compiles them in turn."""
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(compile_one, sources))


class BuildForPosix(build_ext):
    def build_extension(self, extension):
        compile_all = self.compiler.compile

        def compile_each(sources, extra_postargs, **options):
            def compile_one(source):
                return compile_all([source], extra_postargs=[*extra_postargs, *own_flags(source)], **options)[0]

            return in_parallel(compile_one, sources)

        self.compiler.compile = compile_each
        super().build_extension(extension)

    def copy_extensions_to_source(self):
        """Python would prefer an older build that is named for its version."""
        for older in Path("kernels/native").glob("_engine.*.so"):
            older.unlink()
        super().copy_extensions_to_source()


class BuildForWindows(build_ext):
    """Runs Clang for the MinGW target, on whichever system this is. setuptools knows no such compiler.

    MSVC lacks the vector extension, Clang's MSVC target gives an empty struct a size and hides the intrinsics of other
    instruction sets, and MinGW's GCC does not align the stack for AVX.
    """

    def get_ext_filename(self, name):
        return os.path.join(*name.split(".")) + ".pyd"

    def build_extension(self, extension):
        from Cython.Build import cythonize

        if sysconfig.get_platform() != "win-amd64" or not is_stable:
            raise CompileError("on Windows the engine needs a Python for x86-64 that has the stable ABI")
        library = Path(self.get_ext_fullpath(extension.name))
        for folder in (library.parent, Path(self.build_temp)):
            folder.mkdir(parents=True, exist_ok=True)
        options = [
            *(f"-I{folder}" for folder in (*extension.include_dirs, Path(windows_python, "include"))),
            *(f"-D{name}={value}" for name, value in extension.define_macros),
            # Python's headers work out the first only under MSVC. The second is the C library that Python itself uses.
            "-DMS_WIN64=",
            "-D_UCRT=",
            *flags,
            *shlex.split(os.environ.get("CFLAGS", "")),
        ]

        def compile_one(source):
            target = Path(self.build_temp, f"{Path(source).stem}.o")
            self.clang(*options, *own_flags(source), "-c", source, "-o", target)
            return target

        objects = in_parallel(compile_one, cythonize(extension, quiet=True)[0].sources)
        # The compiler's own routines go inside, so that only Python's DLL and the system's are needed.
        libraries = [Path(windows_python, "libs", "python3.lib"), "-lucrt", "-static-libgcc"]
        more = shlex.split(os.environ.get("LDFLAGS", ""))
        self.clang("-shared", "-fuse-ld=lld", "-s", *objects, *libraries, *more, "-o", library)

    @staticmethod
    def clang(*arguments):
        command = [os.environ.get("CC") or "clang", "--target=x86_64-w64-windows-gnu", *map(str, arguments)]
        try:
            subprocess.run(command, check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            raise CompileError(f"it needs Clang with MinGW-w64, such as llvm-mingw, on the PATH: {error}") from error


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
    cmdclass={"build_ext": BuildForWindows if windows_python else BuildForPosix},
    options={"bdist_wheel": {"py_limited_api": "cp310"}} if is_stable else {},
)
