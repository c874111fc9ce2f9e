"""The stand-in's objects and methods: declared types, reference counts, autorelease pools, and injected faults.

A misuse aborts, as the real framework does, unless a test collects it in `state.violations`.
`PTE_STANDIN_FAULTS` lists faults: macos=VERSION, no-device, compile, dead, wrong and abort.
"""

import ctypes
import os
import sys
import threading
import traceback
from ctypes import CFUNCTYPE, c_bool, c_char_p, c_size_t, c_void_p
from dataclasses import dataclass
from functools import cache
from types import SimpleNamespace

# The encoding of each C type that is no object, and for an enumeration how many values it has.
SCALARS = {"void": "v", "BOOL": "B", "float": "f", "double": "d", "NSInteger": "q", "NSUInteger": "Q", "uint64_t": "Q"}
SCALARS |= {"MPSDataType": "I", "SEL": ":", "Class": "#", "char*": "*", "void*": "^v", "NSInteger*": "^q", "id*": "^@"}
ENUMERATIONS = {
    "MPSGraphPaddingMode": ("q", 7),
    "MPSGraphScatterMode": ("q", 7),
    "MPSGraphPaddingStyle": ("Q", 5),
    "MPSGraphTensorNamedDataLayout": ("Q", 11),
    "MPSGraphResizeMode": ("Q", 2),
    "MPSGraphResizeNearestRoundingMode": ("Q", 6),
    "MPSGraphReductionMode": ("Q", 6),
    "MPSGraphPoolingReturnIndicesMode": ("Q", 9),
    "MPSGraphFFTScalingMode": ("Q", 3),
    "MPSGraphLossReductionType": ("Q", 3),
    "MPSGraphNonMaximumSuppressionCoordinateMode": ("Q", 4),
    "MPSGraphSparseStorageType": ("Q", 3),
    "MPSGraphExecutionStage": ("Q", 1),
    "MPSGraphOptimization": ("Q", 2),
    "MTLCommandBufferStatus": ("Q", 6),
    "MTLResourceOptions": ("Q", 1),
}
DATA_TYPES = {
    0x10000020: ("Float32", "f4"),
    0x10000010: ("Float16", "f2"),
    0x11000040: ("ComplexFloat32", "c8"),
    0x80000008: ("Bool", "?"),
    **{0x20000000 + 8 * n: (f"Int{8 * n}", f"i{n}") for n in (1, 2, 4, 8)},
    **{8 * n: (f"UInt{8 * n}", f"u{n}") for n in (1, 2, 4, 8)},
}
# BOOL is read as a byte, so that anything but 0 and 1 shows.
C_TYPES = {"v": None, "B": ctypes.c_uint8, "f": ctypes.c_float, "d": ctypes.c_double, "I": ctypes.c_uint32}
C_TYPES |= {"q": ctypes.c_int64, "Q": ctypes.c_uint64}

CLASSES, METHODS = {}, {}
state = SimpleNamespace(live={}, violations=None, log=None, library=None, kept=[], lock=threading.RLock())
_threads = threading.local()


class Misuse(Exception):
    pass


def expect(condition, message):
    if not condition:
        raise Misuse(message)


def faults():
    return dict(fault.partition("=")[::2] for fault in os.environ.get("PTE_STANDIN_FAULTS", "").split())


def exists(since):
    return not since or since <= float(faults().get("macos", "inf"))


@cache
def code_of(kind):
    kind = kind.rstrip("?")
    return SCALARS.get(kind) or ENUMERATIONS.get(kind, "@")[0]


@dataclass(frozen=True)
class Method:
    """A type is C's name for it, `[T]` for an array of T or `{T}` for a dictionary of them; `?` allows nil."""

    owner: str
    name: str
    result: str
    arguments: tuple
    since: float
    owned: bool
    function: object

    @property
    def encoding(self):
        return code_of(self.result) + "@:" + "".join(map(code_of, self.arguments))


def declare(name, superclass="NSObject", since=0):
    CLASSES[name] = SimpleNamespace(superclass=superclass, since=since, address=None)


def method(owner, name, signature, since=0, owned=False):
    """A decorator. The signature has the result's type, and then each argument's."""

    def add(function):
        result, *arguments = signature.split()
        METHODS[owner, name] = Method(owner, name, result, tuple(arguments), since, owned, function)
        return function

    return add


@cache
def lineage(name):
    return [] if name is None else [name, *lineage(CLASSES[name].superclass)]


class Instance:
    """It starts in the current pool. Its memory is never freed, so a message to a dead one is caught."""

    def __init__(self, kind, **fields):
        self.kind, self.count, self.held = kind, 1, []
        self.address = state.library.class_createInstance(CLASSES[kind].address, 0)
        state.live[self.address] = self
        self.autorelease().hold(**fields)

    def hold(self, **fields):
        """Sets fields, and retains the objects in them."""
        vars(self).update(fields)
        self.held += [item.retain() for item in instances_in(list(fields.values()))]
        return self

    def retain(self):
        self.count += 1
        return self

    def release(self):
        waiting = [self]
        while waiting:
            item = waiting.pop()
            expect(item.count > 0, f"a {item.kind} was released once too often")
            item.count -= 1
            if not item.count:
                expect(pools(), f"a {item.kind} was deallocated with no autorelease pool")
                waiting += state.live.pop(item.address).held

    def autorelease(self):
        expect(pools(), f"a {self.kind} was autoreleased with no pool on this thread")
        pools()[-1].append(self)
        return self


def instances_in(value):
    if isinstance(value, list):
        return [item for part in value for item in instances_in(part)]
    return [value] if isinstance(value, Instance) else []


def pools():
    return vars(_threads).setdefault("pools", [])


def instance_at(address, kind="id"):
    expect(address in state.live, f"{address or 0:#x} is no live object: it was released, or never was one")
    found = state.live[address]
    expect(kind == "id" or kind in lineage(found.kind), f"a {found.kind} was given for a {kind}")
    return found


def guarded(function, failure=0):
    """An exception cannot cross C."""

    def call(*args):
        with state.lock:
            try:
                return function(*args)
            except Exception as error:
                report = str(error) if isinstance(error, Misuse) else traceback.format_exc()
                if state.violations is None:
                    print(report, file=sys.stderr, flush=True)
                    os.abort()
                state.violations.append(report)
                return failure

    return call


def _argument(kind, value):
    if not value and (code_of(kind) not in C_TYPES):
        expect(kind.endswith("?"), f"nil was given for a {kind}")
        return None
    kind = kind.rstrip("?")
    if kind[0] == "[":
        return [_argument(kind[1:-1], item.address) for item in instance_at(value, "NSArray").items]
    if kind[0] == "{":
        table = instance_at(value, "NSDictionary")
        pairs = zip(table.keys, table.values)
        return {
            instance_at(key.address, "MPSGraphTensor"): instance_at(item.address, kind[1:-1]) for key, item in pairs
        }
    if code_of(kind) == "@":
        found = instance_at(value, kind)
        return found.value if kind in ("NSNumber", "NSString") else found
    if kind == "MPSDataType":
        expect(value in DATA_TYPES, f"{value:#x} is no MPSDataType")
        return DATA_TYPES[value][1]
    count = 2 if kind == "BOOL" else ENUMERATIONS.get(kind, (0, None))[1]
    expect(count is None or 0 <= value < count, f"{value} is no {kind}")
    return value


def _result(kind, value):
    kind = kind.rstrip("?")
    if value is None or code_of(kind) != "@":
        return value
    if kind[0] == "[":
        return Instance("NSArray", items=[_result(kind[1:-1], item) for item in value])
    return value if isinstance(value, Instance) else Instance(kind, value=value)


def _implementation(entry):
    codes = [code_of(kind) for kind in entry.arguments]

    def call(receiver, selector, *args):
        floats = state.library.standin_float_count()
        expect(floats in (-1, codes.count("f") + codes.count("d")), f"{entry.name} was given {floats} floats")
        expect(exists(entry.since), f"unrecognized selector {entry.name}")
        target = class_at(receiver) if entry.name[0] == "+" else instance_at(receiver)
        if state.log is not None:
            state.log.append((target if entry.name[0] == "+" else target.kind, entry))
        result = _result(entry.result, entry.function(target, *map(_argument, entry.arguments, args)))
        if not isinstance(result, Instance):
            return result
        # An initialiser takes over the reference that `alloc` gave.
        return (result.retain() if entry.owned and not entry.name.startswith("-init") else result).address

    types = [C_TYPES.get(code, c_void_p) for code in (code_of(entry.result), "@", ":", *codes)]
    return CFUNCTYPE(*types)(guarded(call, None if entry.result == "void" else 0))


@cache
def class_at(address):
    return next(name for name, entry in CLASSES.items() if entry.address == address)


def responds(kind, sign, selector):
    name = sign + state.library.sel_getName(selector).decode()
    found = (METHODS[owner, name] for owner in lineage(kind) if (owner, name) in METHODS)
    return any(exists(entry.since) for entry in found)


def _unrecognized(receiver, selector):
    expect(False, f"unrecognized selector {state.library.sel_getName(selector).decode()}")


def _push():
    pools().append([])
    return len(pools())


def _pop(token):
    expect(token == len(pools()), "a pool was popped out of turn, or on another thread")
    try:
        while pools()[-1]:
            pools()[-1].pop().release()
    finally:
        pools().pop()


def _default_device():
    return None if "no-device" in faults() else Instance("MTLDevice").retain().address


def register(library):
    state.library = library
    for name, types in {
        "objc_allocateClassPair": (c_void_p, c_void_p, c_char_p, c_size_t),
        "objc_registerClassPair": (None, c_void_p),
        "class_addMethod": (c_bool, c_void_p, c_void_p, c_void_p, c_char_p),
        "class_createInstance": (c_void_p, c_void_p, c_size_t),
        "sel_registerName": (c_void_p, c_char_p),
        "sel_getName": (c_char_p, c_void_p),
        "standin_class_of": (c_void_p, c_void_p),
        "standin_float_count": (ctypes.c_long,),
    }.items():
        getattr(library, name).restype, getattr(library, name).argtypes = types[0], types[1:]
    for name, entry in CLASSES.items():
        parent = entry.superclass and CLASSES[entry.superclass].address
        entry.address = library.objc_allocateClassPair(parent, name.encode(), 0 if parent else 8)
        library.objc_registerClassPair(entry.address)
    for entry in METHODS.values():
        owner = CLASSES[entry.owner].address
        state.kept.append(_implementation(entry))
        selector = library.sel_registerName(entry.name[1:].encode())
        home = library.standin_class_of(owner) if entry.name[0] == "+" else owner
        assert library.class_addMethod(home, selector, state.kept[-1], entry.encoding.encode())
    hooks = [
        CFUNCTYPE(c_bool, c_char_p)(lambda name: name.decode() in CLASSES and not exists(CLASSES[name.decode()].since)),
        CFUNCTYPE(None, c_void_p, c_void_p)(guarded(_unrecognized, None)),
        CFUNCTYPE(c_void_p)(_push),
        CFUNCTYPE(None, c_void_p)(guarded(_pop, None)),
        CFUNCTYPE(c_void_p)(guarded(_default_device)),
        CFUNCTYPE(c_bool, c_void_p)(guarded(lambda device: bool(instance_at(device, "MTLDevice")))),
    ]
    state.kept += hooks
    (c_void_p * len(hooks)).in_dll(library, "standin_hooks")[:] = [ctypes.cast(hook, c_void_p) for hook in hooks]
