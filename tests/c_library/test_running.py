"""What a library does once it is built."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import pte
from pte.kernels import native
from pte.tools.c_library.folder import write_library
from tests.builder import MethodBuilder, program_bytes
from tests.c_library.building import WARNINGS, differences, library_of, run
from tests.cases import PROGRAMS, read_case
from tests.language_models import constant_methods

EXAMPLES = Path(__file__).parents[2] / "examples"
TABLE = np.arange(12, dtype=np.float32).reshape(4, 3)


def lookup(name="forward", planned=True):
    """Up to five rows of the table, for a batch of one. It counts its calls in the state "calls", from 10."""
    b = MethodBuilder(name)
    indices = b.input("int64", (1, 5), dynamic=True, planned=planned)
    calls = b.state(np.array([10], np.int64), name="calls", arena=1)
    b.output(
        b.call(
            "aten::embedding.out", TABLE, indices, -1, False, False, out=b.tensor("float32", (1, 5, 3), dynamic=True)
        )
    )
    b.call("aten::copy_", calls, b.call("aten::add.Scalar_out", calls, 1, 1, out=b.tensor("int64", (1,))), False)
    return b


def test_faults_are_codes_and_write_nothing(toolchain, tmp_path):
    write_library(library_of(program_bytes(lookup(), lookup("unplanned", False)), "scalar"), tmp_path)
    program = """
    #undef NDEBUG
    #include <assert.h>
    #include <string.h>
    #include "m.c"
    #include "m_weights.c"
    static unsigned char arena[M_ARENA_BYTES + 128];

    int main(void) {
        m_model model;
        int64_t indices[6] = {3, 0, 4, -1}, sizes[3] = {0};
        float out[M_FORWARD_OUTPUT0_ELEMENTS] = {0};
        memset(arena, 7, sizeof arena);
        assert(m_init(&model, arena, M_ARENA_BYTES - 1) == M_SHORT_ARENA && arena[0] == 7);
        assert(m_forward(&model, indices, (int64_t[]){1, 2}, out, sizes) == M_BAD_ARGUMENT);
        assert(m_reset(&model) == M_BAD_ARGUMENT && !m_state_calls(&model));
        assert(m_init(&model, NULL, M_ARENA_BYTES) == M_BAD_ARGUMENT && m_init(NULL, arena, 9999) == M_BAD_ARGUMENT);
        assert(m_init(&model, arena + 1, M_ARENA_BYTES) == M_OK);
        for (int i = 0; i < 2; i++) {
            __typeof__(m_forward) *call = i ? m_unplanned : m_forward;
            assert(call(&model, indices, (int64_t[]){1, 6}, out, sizes) == M_BAD_SIZE);
            assert(call(&model, indices, (int64_t[]){1, -1}, out, sizes) == M_BAD_SIZE);
            assert(call(&model, indices, (int64_t[]){0, 2}, out, sizes) == M_BAD_SIZE);
            assert(call(&model, indices, NULL, out, sizes) == M_BAD_ARGUMENT);
            assert(call(&model, NULL, (int64_t[]){1, 2}, out, sizes) == M_BAD_ARGUMENT);
            assert(call(&model, indices, (int64_t[]){1, 3}, out, sizes) == M_BAD_INDEX);
            assert(call(&model, indices + 3, (int64_t[]){1, 1}, out, sizes) == M_BAD_INDEX);
            assert(out[0] == 0 && sizes[1] == 0);
            assert(call(&model, NULL, (int64_t[]){1, 0}, NULL, NULL) == M_OK);
        }
        int64_t three[3];
        assert(m_forward(&model, indices, (int64_t[]){1, 2}, out, three) == M_OK);
        assert(three[1] == 2 && three[2] == 3 && out[0] == 9 && out[5] == 2);
        assert(*m_state_calls(&model) == 13 && m_reset(&model) == M_OK && *m_state_calls(&model) == 10);
        assert(!strcmp(m_status_text(M_BAD_INDEX), "an index is out of range"));
        for (size_t i = 1 + M_ARENA_BYTES; i < sizeof arena; i++) assert(arena[0] == 7 && arena[i] == 7);
        return 0;
    }
    """
    run(toolchain.program(tmp_path, program))


def test_names_and_texts_from_the_file_stay_data(toolchain, tmp_path):
    names = ["*/ x(); /*", '"\n#error no', "??/\\", "init", "Init", "", "é", "a" * 999, "ARENA_BYTES", "state_calls"]
    values = [1, 2.5, True, -(2**63), float("inf"), 'a"\\\n??/ */ é', [3, 4], 5, 6, 7]
    program = program_bytes(lookup(), *constant_methods(get_eos_ids=None, **dict(zip(names, values))))
    calls = [("forward", [np.array([[1, 2]])]), *((name, []) for name in names)]
    assert differences(program, calls, "scalar", toolchain, tmp_path) == []
    for path in tmp_path.glob("m*.[ch]"):
        assert not re.search(r"x\(\)|#error no|\?\?|é", path.read_text("utf-8"))


@pytest.mark.parametrize("name", ["kv-cache", "mutated-input"])
def test_a_case_gives_the_bytes_of_pte(name, toolchain, tmp_path):
    case = read_case(name)
    assert (
        differences(case.path, [(call.method, call.inputs) for call in case.calls], "scalar", toolchain, tmp_path) == []
    )


def test_threads_give_the_bytes_of_pte(toolchain, tmp_path):
    b, random = MethodBuilder(), np.random.default_rng(0)
    weight, x = (random.normal(size=(count, 64)).astype(np.float32) for count in (200, 300))
    b.output(b.call("aten::linear.out", b.input("float32", x.shape), weight, None, out=b.tensor("float32", (300, 200))))
    assert differences(program_bytes(b), [("forward", [x])], "scalar", toolchain, tmp_path, threads=3) == []


def test_two_models_link_and_need_nothing_but_memory_functions(command, toolchain):
    Path("lookup.pte").write_bytes(program_bytes(lookup()))
    assert command("compile", "lookup.pte", "--c", "both", "--isa", "scalar").status == 0
    assert command("compile", str(EXAMPLES / "digits.pte"), "--c", "both", "--isa", "scalar").status == 0
    run("gcc", "-std=c11", "-O1", "-fno-stack-protector", *WARNINGS, "-c", *Path("both").glob("*.c"))
    run("gcc", *Path().glob("*.o"), "-lm", "-o", "example")
    assert run("./example").startswith(b"output0: 0 1 2 0 1 2")
    for name in ("lookup", "digits"):
        symbols = [line.split()[-2:] for line in run("nm", "-g", f"{name}_engine.o").decode().splitlines()]
        needed = {symbol.lstrip("_") for kind, symbol in symbols if kind == "U"}
        assert needed <= {"memcpy", "memset", "logf", "ceil", "rint", "GLOBAL_OFFSET_TABLE_"}
        assert all(symbol.lstrip("_").startswith(name) for kind, symbol in symbols if kind != "U")
    assert b"convol" in run("nm", "digits_engine.o") and b"convol" not in run("nm", "lookup_engine.o")
    assert b"int8" not in run("nm", "digits_engine.o")


def test_a_library_for_another_processor_says_so(toolchain, tmp_path):
    write_library(library_of(program_bytes(lookup()), "avx2" if "neon" in native.status().isas else "neon"), tmp_path)
    done = subprocess.run(["gcc", "-fsyntax-only", "m_engine.c"], capture_output=True, text=True, check=False)
    assert "write it again with the --isa" in done.stderr


def test_an_arena_that_a_processor_cannot_address_does_not_compile(tmp_path):
    b = MethodBuilder()
    b.output(b.call("aten::neg.out", b.input("float32", (2**15, 2**15)), out=b.tensor("float32", (2**15, 2**15))))
    write_library(library_of(program_bytes(b), "scalar"), tmp_path)
    if not shutil.which("arm-none-eabi-gcc"):
        pytest.skip("there is no compiler for 32 bits")
    with pytest.raises(AssertionError, match="larger than this processor can address"):
        run("arm-none-eabi-gcc", "-w", "-fsyntax-only", "m.c")


needs_board = pytest.mark.skipif(
    not (shutil.which("arm-none-eabi-gcc") and shutil.which("qemu-system-arm")), reason="there is no emulated board"
)


def scores_on_the_board(command, path, pixels):
    pixels.tofile("an input.bin")
    assert command("compile", str(path), "--c", "library", "--isa", "scalar").status == 0
    printed = run(EXAMPLES / "cortex_m/run", "library", "an input.bin", timeout=300).decode()
    return np.array(re.search(r"output0: ([^(]*)", printed)[1].replace("...", "").split(), float)


@needs_board
def test_the_digit_classifier_reads_a_digit_on_an_emulated_cortex_m7(command, monkeypatch):
    with np.load(EXAMPLES / "digits.npz") as digits:
        scores = scores_on_the_board(command, EXAMPLES / "digits.pte", digits["images"][3])
        np.testing.assert_allclose(scores, digits["probabilities"][3], atol=1e-5)
    monkeypatch.setenv("STACK", "1K")
    with pytest.raises(AssertionError, match="stack has overflowed"):
        run(EXAMPLES / "cortex_m/run", "library", timeout=300)


@needs_board
def test_arms_own_byte_products_give_the_hosts_results(command, monkeypatch):
    case = read_case(PROGRAMS.with_name("payloads") / "classifier-int8.pte")
    (pixels,) = case.calls[0].inputs
    monkeypatch.setenv("PTE_ISA", "scalar")
    expected = pte.load(case.path)(pixels)[0].ravel()[:16]
    np.testing.assert_allclose(scores_on_the_board(command, case.path, pixels), expected, rtol=1e-5)
