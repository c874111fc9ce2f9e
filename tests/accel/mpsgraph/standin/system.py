"""The stand-in's NSObject, Foundation and Metal."""

import ctypes

import numpy as np

from tests.accel.mpsgraph.standin import runtime
from tests.accel.mpsgraph.standin.runtime import Instance, declare, expect, faults, instance_at, method

MAX_BUFFER = 2**30

declare("NSObject", None)
for name in ("NSString", "NSNumber", "NSArray", "NSDictionary", "NSData", "NSError", "MPSNDArray"):
    declare(name)
# These are protocols on a Mac.
for name in ("MTLDevice", "MTLCommandQueue", "MTLCommandBuffer", "MTLBuffer", "MTLSharedEvent"):
    declare(name)
declare("MPSCommandBuffer", "MTLCommandBuffer")


def objects(address, count):
    return [instance_at(item) for item in (ctypes.c_void_p * count).from_address(address)] if count else []


def c_string(self):
    self.buffer = ctypes.create_string_buffer(self.value.encode())
    return ctypes.addressof(self.buffer)


def read_bytes(self, address, strides):
    expect(strides is None, "the stand-in reads only packed rows")
    ctypes.memmove(address, self.array.tobytes(), self.array.nbytes)


def commit(self):
    root = getattr(self, "root", self)
    expect(root.status == 0, "a command buffer was committed twice")
    root.status = 2


def wait(self):
    """The work is done only now, so that a caller who does not wait reads nothing."""
    expect(self.status, "waiting for a command buffer that was not committed never ends")
    if self.status == 2:
        self.status = 5 if "dead" in faults() else 4
        for work in self.work if self.status == 4 else ():
            work()


def command_buffer():
    return Instance("MTLCommandBuffer", status=0, work=[])


def new_buffer(self, length, options):
    expect(0 < length <= MAX_BUFFER, f"a buffer cannot have {length} bytes")
    return Instance("MTLBuffer", memory=np.full(length, 0xAB, np.uint8))


for name in ("+alloc", "+new"):
    method("NSObject", name, "id", owned=True)(Instance)
method("NSObject", "-retain", "id", owned=True)(lambda self: self)
method("NSObject", "-release", "void")(Instance.release)
method("NSObject", "-autorelease", "id")(Instance.autorelease)
method("NSObject", "-isKindOfClass:", "BOOL Class")(lambda self, c: runtime.class_at(c) in runtime.lineage(self.kind))
method("NSObject", "-respondsToSelector:", "BOOL SEL")(lambda self, name: runtime.responds(self.kind, "-", name))
method("NSObject", "+respondsToSelector:", "BOOL SEL")(lambda kind, name: runtime.responds(kind, "+", name))
method("NSObject", "+instancesRespondToSelector:", "BOOL SEL")(lambda kind, name: runtime.responds(kind, "-", name))

method("NSString", "+stringWithUTF8String:", "NSString? char*")(lambda _, address: ctypes.string_at(address).decode())
method("NSString", "-UTF8String", "char*")(c_string)
method("NSNumber", "+numberWithInteger:", "NSNumber NSInteger")(lambda _, value: value)
method("NSNumber", "-integerValue", "NSInteger")(lambda self: self.value)
method("NSArray", "+arrayWithObjects:count:", "[id] id* NSUInteger")(lambda _, *args: objects(*args))
method("NSArray", "-count", "NSUInteger")(lambda self: len(self.items))
method("NSArray", "-objectAtIndex:", "id NSUInteger")(lambda self, index: self.items[index])
method("NSDictionary", "+dictionaryWithObjects:forKeys:count:", "id id*? id*? NSUInteger")(
    lambda kind, values, keys, count: Instance(kind, keys=objects(keys, count), values=objects(values, count))
)
method("NSDictionary", "-objectForKey:", "id? id")(lambda self, key: dict(zip(self.keys, self.values)).get(key))
method("NSData", "+dataWithBytes:length:", "id void*? NSUInteger")(
    lambda kind, address, length: Instance(kind, data=ctypes.string_at(address, length))
)
method("NSError", "-localizedDescription", "NSString")(lambda self: self.value)

method("MTLDevice", "-name", "NSString")(lambda self: "Stand-in GPU")
method("MTLDevice", "-maxBufferLength", "NSUInteger")(lambda self: MAX_BUFFER)
method("MTLDevice", "-newCommandQueue", "MTLCommandQueue?", owned=True)(
    lambda self: Instance("MTLCommandQueue", device=self)
)
method("MTLDevice", "-newSharedEvent", "MTLSharedEvent?", owned=True)(lambda self: 0)
method("MTLDevice", "-newBufferWithLength:options:", "MTLBuffer? NSUInteger MTLResourceOptions", owned=True)(new_buffer)
method("MTLBuffer", "-contents", "void*")(lambda self: self.memory.ctypes.data)
method("MTLBuffer", "-length", "NSUInteger")(lambda self: self.memory.size)
method("MTLSharedEvent", "-signaledValue", "uint64_t")(lambda self: self.value)
method("MTLSharedEvent", "-setSignaledValue:", "void uint64_t")(lambda self, value: setattr(self, "value", value))
method("MTLCommandBuffer", "-commit", "void")(commit)
method("MTLCommandBuffer", "-waitUntilCompleted", "void")(wait)
method("MTLCommandBuffer", "-status", "MTLCommandBufferStatus")(lambda self: self.status)
method("MTLCommandBuffer", "-error", "NSError?")(lambda self: "the GPU was removed" if self.status == 5 else None)
method("MPSCommandBuffer", "+commandBufferFromCommandQueue:", "id MTLCommandQueue")(
    lambda kind, queue: Instance(kind, queue=queue, root=command_buffer())
)
method("MPSCommandBuffer", "-rootCommandBuffer", "MTLCommandBuffer")(lambda self: self.root)
method("MPSNDArray", "-readBytes:strideBytes:", "void void* NSInteger*?")(read_bytes)
