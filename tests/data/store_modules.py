"""Writes what users store, with the `pte` that Python finds: `python tests/data/store_modules.py VERSION`.

Run it once for each version of those formats, with the release that has that version. The files then never change.
"""

import pickle
import sys
from pathlib import Path

import numpy as np

import pte

DATA = Path(__file__).parent


def read(name):
    return (DATA / "programs" / name).read_bytes()


def main(version):
    options = {"backend": "auto", "threads": 2, "low_memory": True, "max_memory": 1 << 30, "timeout": 600}
    modules = {
        "add": pte.load(read("add.pte"), operators={"unused::copy.out": pte.CustomOperator(np.copy, writes=())}),
        "cnn": pte.load(pte.BufferDataLoader(read("cnn.pte")), verification=pte.ProgramVerification(1), **options),
        "external-weights": pte.load(
            read("external-weights.pte"), data=[pte.FlatTensorDataMap.load(read("external-weights.ptd"))]
        ),
    }
    (DATA / "stored" / f"modules-{version}.pickle").write_bytes(pickle.dumps(modules, protocol=4))
    for name in ("state-named", "state-unnamed", "state-shared", "state-shared-unnamed"):
        state = pte.load(read(f"{name}.pte")).state_dict()
        np.savez(DATA / "stored" / f"{name}-{version}.npz", **{key: array + 7 for key, array in state.items()})


if __name__ == "__main__":
    main(sys.argv[1])
