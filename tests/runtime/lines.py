"""Stopping a function at the source lines of `pte`, one after another: to interrupt it, or to fork beside it."""

import dis
import os
import signal
import sys
import threading
import traceback
from collections import Counter
from functools import cache

import pte

_PACKAGE = os.path.dirname(pte.__file__) + os.sep
_CHILD_SECONDS = 60


def run_traced(action, at_line, only_in=None):
    """`at_line(frame)` is called before each line of `pte` that this thread runs, or each of one function."""

    def on_line(frame, event, argument):
        if event == "line" and not _leaves_a_with_block(frame):
            at_line(frame)
        return on_line

    def on_call(frame, event, argument):
        code = frame.f_code
        return on_line if (code is only_in if only_in else code.co_filename.startswith(_PACKAGE)) else None

    previous = sys.gettrace()
    sys.settrace(on_call)
    try:
        return action()
    finally:
        sys.settrace(previous)


def lines_of(action):
    """How often the action runs each line, which is a code object and a number."""
    counts = Counter()
    run_traced(action, lambda frame: counts.update([(frame.f_code, frame.f_lineno)]))
    return counts


def interrupted(action, line, visit=1):
    """Whether the action came to that line so many times, and was ended there by `KeyboardInterrupt`."""
    code, number = line
    visits = 0

    def interrupt(frame):
        nonlocal visits
        visits += frame.f_lineno == number
        if visits == visit:
            raise KeyboardInterrupt

    try:
        run_traced(action, interrupt, only_in=code)
    except KeyboardInterrupt:
        return True
    return False


def named(line):
    return f"{line[0].co_filename.removeprefix(_PACKAGE).replace(os.sep, '/')}:{line[1]}"


def failures_of_forks(action, check, chosen=lambda frame: True):
    """The action waits at each new line while a second thread forks, and the child calls `check`.

    Gives the number of forks, and the lines at which the child failed or hung.
    """
    seen, failed = set(), []

    def fork(line):
        if not passes_in_a_child(check):
            failed.append(named(line))

    def pause(frame):
        line = (frame.f_code, frame.f_lineno)
        if line not in seen and chosen(frame) and not failed:
            seen.add(line)
            second = threading.Thread(target=fork, args=(line,))
            second.start()
            second.join()

    run_traced(action, pause)
    return len(seen), failed


def passes_in_a_child(check):
    child = os.fork()
    if child:
        return os.waitpid(child, 0)[1] == 0
    try:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(_CHILD_SECONDS)
        check()
        os._exit(0)
    except BaseException:
        traceback.print_exc(file=sys.__stderr__)
    finally:
        os._exit(1)


def _leaves_a_with_block(frame):
    """A tracer sees the `with` line again just before `__exit__`, where CPython takes care to run no signal handler."""
    return frame.f_lasti > _entries_of_with_blocks(frame.f_code).get(frame.f_lineno, frame.f_lasti)


@cache
def _entries_of_with_blocks(code):
    """By line, the last instruction that enters one."""
    entries, starts, line = {}, dict(dis.findlinestarts(code)), None
    for instruction in dis.get_instructions(code):
        line = starts.get(instruction.offset, line)
        if instruction.opname in ("SETUP_WITH", "BEFORE_WITH") or instruction.argrepr == "__enter__":
            entries[line] = instruction.offset
    return entries
