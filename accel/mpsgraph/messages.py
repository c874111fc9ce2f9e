"""Every message that the binding sends, but for a graph's operations and the descriptors' setters."""

from pte.accel.mpsgraph.objc import Message

IS_KIND_OF = Message("NSObject", "-isKindOfClass:", "B", "#")
STRING = Message("NSString", "+stringWithUTF8String:", "@", "*")
STRING_BYTES = Message("NSString", "-UTF8String", "*")
NUMBER = Message("NSNumber", "+numberWithInteger:", "@", "q")
NUMBER_VALUE = Message("NSNumber", "-integerValue", "q")
ARRAY = Message("NSArray", "+arrayWithObjects:count:", "@", "^@Q")
ARRAY_COUNT = Message("NSArray", "-count", "Q")
ARRAY_ITEM = Message("NSArray", "-objectAtIndex:", "@", "Q")
DICTIONARY = Message("NSDictionary", "+dictionaryWithObjects:forKeys:count:", "@", "^@^@Q")
DICTIONARY_ITEM = Message("NSDictionary", "-objectForKey:", "@", "@")
DATA = Message("NSData", "+dataWithBytes:length:", "@", "^vQ")
ERROR_TEXT = Message("NSError", "-localizedDescription", "@")

DEVICE_NAME = Message("MTLDevice", "-name", "@")
DEVICE_MAX_BUFFER = Message("MTLDevice", "-maxBufferLength", "Q")
NEW_QUEUE = Message("MTLDevice", "-newCommandQueue", "@")
NEW_EVENT = Message("MTLDevice", "-newSharedEvent", "@")
NEW_BUFFER = Message("MTLDevice", "-newBufferWithLength:options:", "@", "QQ", may_be_nil=True)
BUFFER_CONTENTS = Message("MTLBuffer", "-contents", "^v")
BUFFER_LENGTH = Message("MTLBuffer", "-length", "Q")
EVENT_VALUE = Message("MTLSharedEvent", "-signaledValue", "Q")
SET_EVENT_VALUE = Message("MTLSharedEvent", "-setSignaledValue:", "v", "Q")
COMMANDS = Message("MPSCommandBuffer", "+commandBufferFromCommandQueue:", "@", "@")
COMMANDS_ROOT = Message("MPSCommandBuffer", "-rootCommandBuffer", "@")
COMMIT = Message("MTLCommandBuffer", "-commit", "v")
WAIT = Message("MTLCommandBuffer", "-waitUntilCompleted", "v")
STATUS = Message("MTLCommandBuffer", "-status", "Q")
FAILURE = Message("MTLCommandBuffer", "-error", "@", may_be_nil=True)
READ_BYTES = Message("MPSNDArray", "-readBytes:strideBytes:", "v", "^v^q")

GRAPH_DEVICE = Message("MPSGraphDevice", "+deviceWithMTLDevice:", "@", "@")
TENSOR_SHAPE = Message("MPSGraphTensor", "-shape", "@", may_be_nil=True)
TENSOR_TYPE = Message("MPSGraphTensor", "-dataType", "I")
TENSOR_OPERATION = Message("MPSGraphTensor", "-operation", "@")
OPERATION_NAME = Message("MPSGraphOperation", "-name", "@")
VARIABLE_SHAPE = Message("MPSGraphVariableOp", "-shape", "@")
VARIABLE_TYPE = Message("MPSGraphVariableOp", "-dataType", "I")
SHAPED_TYPE = Message("MPSGraphShapedType", "-initWithShape:dataType:", "@", "@I")
SHAPED_TYPE_SHAPE = Message("MPSGraphShapedType", "-shape", "@", may_be_nil=True)
SHAPED_TYPE_TYPE = Message("MPSGraphShapedType", "-dataType", "I")
DATA_FROM_BYTES = Message("MPSGraphTensorData", "-initWithDevice:data:shape:dataType:", "@", "@@@I")
DATA_FROM_BUFFER = Message("MPSGraphTensorData", "-initWithMTLBuffer:shape:dataType:", "@", "@@I")
DATA_SHAPE = Message("MPSGraphTensorData", "-shape", "@")
DATA_TYPE = Message("MPSGraphTensorData", "-dataType", "I")
DATA_ARRAY = Message("MPSGraphTensorData", "-mpsndarray", "@")

NEW_GRAPH = Message("MPSGraph", "+new", "@")
RUN = Message("MPSGraph", "-runWithFeeds:targetTensors:targetOperations:", "@", "@@@")
RUN_ON_QUEUE = Message("MPSGraph", "-runWithMTLCommandQueue:feeds:targetTensors:targetOperations:", "@", "@@@@")
RUN_DESCRIBED = Message(
    "MPSGraph", "-runAsyncWithMTLCommandQueue:feeds:targetTensors:targetOperations:executionDescriptor:", "@", "@@@@@"
)
COMPILE = Message(
    "MPSGraph", "-compileWithDevice:feeds:targetTensors:targetOperations:compilationDescriptor:", "@", "@@@@@", True
)
FEED_TENSORS = Message("MPSGraphExecutable", "-feedTensors", "@", may_be_nil=True)
TARGET_TENSORS = Message("MPSGraphExecutable", "-targetTensors", "@", may_be_nil=True)
EXECUTE = Message(
    "MPSGraphExecutable", "-runWithMTLCommandQueue:inputsArray:resultsArray:executionDescriptor:", "@", "@@@@"
)
ENCODE = Message(
    "MPSGraphExecutable", "-encodeToCommandBuffer:inputsArray:resultsArray:executionDescriptor:", "@", "@@@@"
)

# The two kinds of execution descriptor have the same methods: make, block, wait and signal.
EXECUTION = {
    owner: (
        Message(owner, "+new", "@"),
        Message(owner, "-setWaitUntilCompleted:", "v", "B"),
        Message(owner, "-waitForEvent:value:", "v", "@Q"),
        Message(owner, "-signalEvent:atExecutionEvent:value:", "v", "@QQ"),
    )
    for owner in ("MPSGraphExecutionDescriptor", "MPSGraphExecutableExecutionDescriptor")
}
