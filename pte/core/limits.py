"""What a file may ask for. Each limit is well above what real models need, and a refusal names it."""

from pte.core.errors import InvalidProgram

# Of a tensor.
MAX_RANK = 16
MAX_ELEMENTS = 2**48
# The product of an empty tensor's other sizes. It takes no memory, yet kernels loop over those.
MAX_EMPTY_EXTENT = 2**22

# Of a program.
MAX_METHODS = 2**10

# Of a method, and of each payload.
MAX_VALUES = 2**20
MAX_LIST_LENGTH = 2**16
MAX_INPUTS = 2**14
MAX_OUTPUTS = 2**14
MAX_ARENAS = 2**6
MAX_JUMPS = 2**12
# A payload's nodes count once for each call of it, and a list's items once for each instruction that takes it.
MAX_INSTRUCTIONS = 2**18
MAX_ARGUMENTS = 2**22
# Of the tuples, lists and dictionaries around a method's inputs and outputs.
MAX_NESTING = 64
# Of a size that is known only at run time, multiplied out.
MAX_TERMS = 2**12
# The operators between a file's bytes and a weight that is computed from them at load.
MAX_RECIPE_DEPTH = 128

# A reference kernel makes no array of more than FREE_ELEMENTS plus MAX_GROWTH times the elements of its tensors.
FREE_ELEMENTS = 2**20
MAX_GROWTH = 256
# Of an orthogonal polynomial, which takes a step for each degree.
MAX_DEGREE = 2**13


def require_within(limit: str, count: int, noun: str) -> None:
    """`limit` is the name of one of the above."""
    most: int = globals()[limit]
    if count > most:
        raise InvalidProgram(f"{count:,} {noun} are more than the limit {limit} = {most:,}")
