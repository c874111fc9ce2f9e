"""Compares our operator table with the operators that ExecuTorch registers, and with PyTorch's schemas of them."""

import re
from dataclasses import dataclass

from pte.kernels.signatures import NUMBER, NUMBERS, TENSOR, TENSORS, TEXT

# Our kernels keep `out_dtype` for the type of their out.
_OUR_NAMES = {"self": "input", "out_dtype": "output_dtype"}


@dataclass(frozen=True)
class Argument:
    """One that is not an out. `type` is as PyTorch prints it, such as "Optional[List[int]]"."""

    name: str
    type: str
    is_written: bool = False


def operator_differences(ours, registered, schemas):
    """`schemas` has the arguments of each of our operators that the release defines."""
    for name in sorted(set(registered) - set(ours)):
        yield f"we lack {name}"
    for name, arguments in sorted(schemas.items()):
        yield from (f"{name}: {difference}" for difference in _argument_differences(ours[name], arguments))


def _argument_differences(operator, arguments):
    names = [argument.name for argument in arguments]
    if len(names) != len(operator.arguments) or not all(map(_is_same_name, names, operator.arguments)):
        yield f"it takes ({', '.join(names)}), and ours takes ({', '.join(operator.arguments)})"
        return
    for position, (argument, kinds) in enumerate(zip(arguments, operator.kinds)):
        if _kind_of(argument.type) not in kinds:
            yield f"{argument.name} is {argument.type}, and ours takes {' or '.join(sorted(kinds))}"
        if argument.is_written and position not in operator.writes:
            yield f"it writes to {argument.name}, and ours does not"


def _is_same_name(theirs, ours):
    return ours.rstrip("_") in (theirs, _OUR_NAMES.get(theirs))


def _kind_of(type):
    words = re.findall(r"\w+", type)
    if "List" in words:
        return TENSORS if "Tensor" in words else NUMBERS
    return TENSOR if "Tensor" in words else TEXT if "str" in words else NUMBER
