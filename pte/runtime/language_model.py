"""A program as a language model: its limits, its stop tokens, and the way it takes tokens and gives logits."""

import math
from collections.abc import Sequence

import numpy as np

from pte.core.dtypes import Array, numpy_dtype
from pte.core.errors import InvalidArgument, NotSupported
from pte.core.scalar_type import ShapeDynamism
from pte.core.tag import Tag
from pte.runtime.meta import TensorInfo
from pte.runtime.module import Module
from pte.runtime.tokenizer import Tokenizer


class LanguageModel:
    def __init__(self, module: Module) -> None:
        self.module = module
        # A multimodal file embeds tokens in a method of its own.
        self._embeds = {"token_embedding", "text_decoder"} <= set(module.method_names)
        self._decoder = "text_decoder" if self._embeds else "forward"
        self._tokens, self._position, logits = self._signature()
        self.vocabulary = logits.sizes[-1]
        self.first_tokens = self._constants("get_bos_id")

        bound = self._tokens.sizes[1]
        self._padded = self._tokens.shape_dynamism is ShapeDynamism.STATIC and bound > 1
        if self._padded and (self._position or logits.sizes[1:-1] != (bound,)):
            raise NotSupported(
                f"{self._decoder} takes exactly {bound} tokens a call, so it cannot add one to a text; "
                "export it with a dynamic length, or with a cache and a length of 1"
            )
        per_call = self._constant("get_max_seq_len", 0)
        self.context_length = self._constant("get_max_context_len", per_call)
        if not self._position:
            self.context_length = min(self.context_length or bound, bound)
        elif not self.context_length:
            raise InvalidArgument(
                "the program does not say how long its cache is; export it with the constant method get_max_seq_len"
            )
        self._chunk = max(1, min(bound, per_call or bound)) if self._constant("enable_dynamic_shape", 0) else 1

    def stop_tokens(self, tokenizer: Tokenizer) -> frozenset[int]:
        """`get_eos_ids` has them all. `get_eos_id` copies a configuration, which may lack the end of a chat's turn."""
        return frozenset(self._constants("get_eos_ids") or [*self._constants("get_eos_id"), *tokenizer.stop_tokens()])

    def logits(self, tokens: Sequence[int], seen: int) -> Array:
        """The scores of the token that follows `tokens`, of which earlier calls have given the model `seen`."""
        if self._position is None:
            # The model is causal, so padding changes no row before it.
            padding = [0] * (self._tokens.sizes[1] - len(tokens) if self._padded else 0)
            return self._call([*tokens, *padding], row=-1 - len(padding))
        for start in range(seen, len(tokens), self._chunk):
            chunk = tokens[start : start + self._chunk]
            logits = self._call(chunk, _positions(self._position, start, len(chunk)))
        return logits

    def _call(self, tokens: Sequence[int], *position: Array, row: int = -1) -> Array:
        inputs = np.array([tokens], numpy_dtype(self._tokens.scalar_type))
        if self._embeds:
            inputs = self.module.execute("token_embedding", inputs)[0]
        (output, *_) = self.module.execute(self._decoder, inputs, *position)
        logits: Array = output.reshape(-1, output.shape[-1])[row]
        return logits

    def _signature(self) -> tuple[TensorInfo, TensorInfo | None, TensorInfo]:
        """The tokens, the position if there is a cache, and the logits."""
        decoder = self.module.method_meta(self._decoder)
        reader = self.module.method_meta("token_embedding") if self._embeds else decoder
        tags = [decoder.input_tag(index) for index in range(decoder.num_inputs)]
        cached = tags == [Tag.TENSOR] * 2 and self._constant("use_kv_cache", 1)
        if (cached or tags == [Tag.TENSOR]) and decoder.num_outputs and decoder.output_tag(0) is Tag.TENSOR:
            tokens, logits = reader.input_tensor_meta(0), decoder.output_tensor_meta(0)
            position = decoder.input_tensor_meta(1) if cached else None
            kinds = [numpy_dtype(info.scalar_type).kind for info in (tokens, position or tokens, logits)]
            if kinds == ["i", "i", "f"] and len(tokens.sizes) == 2 and len(logits.sizes) in (2, 3):
                return tokens, position, logits
        raise InvalidArgument(
            f"the program is not a language model: {self._decoder} must take integer tokens [1, length], "
            "then a position if it has a cache, and give logits"
        )

    def _constant(self, name: str, default: int) -> int:
        return next(iter(self._constants(name)), default)

    def _constants(self, name: str) -> list[int]:
        outputs = self.module.execute(name) if name in self.module.method_names else []
        values = [value for output in outputs for value in np.ravel(output).tolist()]
        if not all(isinstance(value, int) for value in values):
            raise InvalidArgument(f"{name} must give integers, got {values}")
        return [int(value) for value in values]


def _positions(declared: TensorInfo, start: int, count: int) -> Array:
    count = 1 if math.prod(declared.sizes) == 1 else count
    shape = (*declared.sizes[:-1], count) if declared.sizes else ()
    return np.arange(start, start + count, dtype=numpy_dtype(declared.scalar_type)).reshape(shape)
