"""How a lowering declines a node, and the reasons that several backends have."""

from pte.core.scalar_type import ScalarType
from pte.graph.constant import Constant
from pte.graph.ir import Value


class Refusal(Exception):
    """Why a backend cannot run the node that is being lowered."""


def require_float32(*values: Value | None) -> None:
    for value in values:
        if value is not None and value.scalar_type is not ScalarType.FLOAT32:
            raise Refusal(f"{value.scalar_type} is not supported here")


def constant_of(value: Value, role: str) -> Constant:
    if value.constant is None:
        raise Refusal(f"the {role} is not a constant")
    return value.constant
