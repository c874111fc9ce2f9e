"""Fails unless a source archive and a wheel hold the package's files, all of them and no others."""

import subprocess
import sys
import tarfile
import zipfile
from fnmatch import fnmatch

FOLDERS = ("pte/", "accel/", "kernels/", "memory/", "tools/")


def differences(kind, found, required, allowed):
    stray = (name for name in found - required if not any(fnmatch(name, pattern) for pattern in allowed))
    missing = (pattern for pattern in allowed if not any(fnmatch(name, pattern) for name in found))
    return [
        *(f"{kind} should not have {name}" for name in sorted(stray)),
        *(f"{kind} lacks {name}" for name in sorted([*(required - found), *missing])),
    ]


def main(sdist, wheel):
    tracked = subprocess.run(["git", "ls-files", *FOLDERS], capture_output=True, text=True, check=True).stdout.split()
    links = {f"pte/{folder[:-1]}" for folder in FOLDERS}
    sources = set(tracked) - links
    installed = {
        name if name.startswith("pte/") else f"pte/{name}"
        for name in sources
        if name.endswith((".py", ".typed", ".c", ".h"))
    }
    with tarfile.open(sdist) as archive:
        in_sdist = {member.name.partition("/")[2] for member in archive if not member.isdir()}
    with zipfile.ZipFile(wheel) as archive:
        in_wheel = set(archive.namelist())
    metadata = ["LICENSE", "MANIFEST.in", "PKG-INFO", "README.md", "pyproject.toml", "setup.*", "*.egg-info/*"]
    problems = [
        *differences("the source archive", in_sdist, sources, metadata),
        *differences("the wheel", in_wheel, installed, ["pte/kernels/native/_engine.abi3.so", "*.dist-info/*"]),
    ]
    print("\n".join(problems) or f"{len(in_sdist)} files in the source archive and {len(in_wheel)} in the wheel")
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
