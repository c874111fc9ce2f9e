"""The campaign's own parts: its mutations, and that it notices each kind of fault."""

import faulthandler
import os
import signal
import time

import pytest

import pte
from pte import compiler
from tests.accel.tracing import Net, needs_engine
from tests.builder import program_bytes
from tests.cases import read_case
from tests.fuzz import sanitized
from tests.fuzz.anatomy import Anatomy
from tests.fuzz.surgery import with_room
from tests.fuzz.trial import READING, RESULT, Fault, Outcome, attempt
from tests.graph.payloads.checking import PAYLOADS
from tests.runtime.programs import doubling

pytest.importorskip("resource", reason="the campaign forks, and limits its workers")
from tests.fuzz.campaign import FAULT, outcomes

pytestmark = [needs_engine, pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")]


@pytest.mark.parametrize("name", ["classifier-portable", "classifier-int8", "classifier-mps"])
def test_leaving_room_changes_no_result(name):
    case = read_case(PAYLOADS / f"{name}.pte")
    case.run(pte.load(with_room(case.path.read_bytes()), verification=pte.ProgramVerification.INTERNAL_CONSISTENCY))


@pytest.mark.parametrize(
    ("name", "label"), [("classifier-int8", "PerTensor.scale"), ("classifier-mps", "Convolution.groups")]
)
def test_fields_are_found_inside_payloads(name, label):
    anatomy = Anatomy(with_room((PAYLOADS / f"{name}.pte").read_bytes()))
    values = [anatomy.read(site.at, site.code) for site in anatomy.numbers[label]]
    assert values and all(0 < value < 100 for value in values)


def test_a_death_a_hang_and_an_exception_are_faults_and_the_rest_go_on():
    def trial(seed):
        faulthandler.disable()
        if seed == 1:
            os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(60 * (seed == 2))
        return "form", Outcome(RESULT, str(6 // (seed - 3)))

    found = {seed: outcome for seed, _, outcome in outcomes(range(5), trial, patience=3)}
    assert [found[0], found[4]] == [Outcome(RESULT, "-2"), Outcome(RESULT, "6")]
    assert [found[1], found[2]] == [Outcome(FAULT, "death with status -9"), Outcome(FAULT, "hang")]
    assert found[3].stage == FAULT and "ZeroDivisionError" in found[3].kind


def test_a_sound_file_gives_a_result_and_half_of_one_is_refused():
    program = program_bytes(doubling())
    assert attempt([program], 0) == Outcome(RESULT, "result")
    assert attempt([program[:200]], 0) == Outcome(READING, "InvalidProgram")


@pytest.mark.parametrize("error", [pte.Internal("broken"), MemoryError()])
def test_an_internal_error_and_an_unchecked_allocation_are_no_refusals(error, monkeypatch):
    def fail(*args):
        raise error

    monkeypatch.setattr("pte.kernels.reference.arithmetic.promote", fail)
    with pytest.raises(Fault):
        attempt([program_bytes(doubling())], 0)


@pytest.mark.skipif(not sanitized.ENGINE, reason="needs .ci/sanitize")
@pytest.mark.parametrize("short", ["nothing", "tensor", "weight", "scratch"])
def test_the_sanitizer_sees_a_buffer_that_is_one_element_short(short, monkeypatch, capfd):
    net = Net()
    product = net.call("mm", net.input([5, 7]), net.input([7, 3]))
    program = net.program(net.call("linear", product, net.weight(16, 3), None))
    link = compiler.link

    def link_short(method, schedule, placement):
        compiled = link(method, schedule, placement)
        steps = sanitized.steps_of[compiled.plan.code]
        # The step of two inputs uses scratch, and the other has a weight.
        first, last = (position for position, (_, _, buffers) in steps.items() if buffers)
        if short == "scratch":
            steps[first] = steps[first][0], 4, steps[first][2]
        elif short != "nothing":
            buffers = steps[last][2]
            # The bases are the arena, the method's own bytes, and then the weights.
            victim = buffers[0] if short == "tensor" else next(b for b in buffers if b[0] > 1)
            base, offset, size = victim
            buffers[buffers.index(victim)] = base, offset, size - 4
        return compiled

    monkeypatch.setattr(compiler, "link", link_short)
    ((_, _, outcome),) = outcomes([2], lambda seed: ("form", attempt([program], seed)))
    is_reported = "AddressSanitizer" in capfd.readouterr().err
    assert (outcome.stage, is_reported) == ((RESULT, False) if short == "nothing" else (FAULT, True))
