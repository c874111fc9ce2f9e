"""A program that continues a text, through `forward`, `text_decoder`, or `prefill` and `decode`."""

from collections.abc import Sequence
from dataclasses import dataclass

from pte.core.dtypes import Array
from pte.core.errors import InvalidArgument, NotSupported
from pte.core.scalar_type import ShapeDynamism
from pte.runtime.meta import TensorInfo
from pte.runtime.module import Module
from pte.tasks.decoder import Decoder, position_array, signature, token_array


@dataclass(frozen=True)
class _Reader:
    """A method that reads tokens, and their position if it has a cache."""

    name: str
    tokens: TensorInfo
    position: TensorInfo | None
    logits: TensorInfo

    @property
    def bound(self) -> int:
        return self.tokens.sizes[1]

    @property
    def is_static(self) -> bool:
        return self.tokens.shape_dynamism is ShapeDynamism.STATIC


class LanguageModel(Decoder):
    def __init__(self, module: Module) -> None:
        super().__init__(module)
        names = set(module.method_names)
        # A multimodal file embeds tokens in a method of its own.
        self._embeds = {"token_embedding", "text_decoder"} <= names
        is_split = {"prefill", "decode"} <= names and "forward" not in names and not self._embeds
        step = self._step = self._reader("text_decoder" if self._embeds else "decode" if is_split else "forward")
        self._prefill = self._reader("prefill") if is_split and self._shares_cache() else step
        self.vocabulary, self.has_cache = step.logits.sizes[-1], step.position is not None

        self._padded = step.is_static and step.bound > 1
        if self._padded and (self.has_cache or step.logits.sizes[1:-1] != (step.bound,)):
            raise NotSupported(
                f"{step.name} takes exactly {step.bound} tokens a call, so it cannot add one to a text; "
                "export it with a dynamic length, or with a cache and a length of 1"
            )
        per_call = self.constant("get_max_seq_len", 0)
        self.context_length = self.constant("get_max_context_len", per_call)
        if not self.has_cache:
            self.context_length = min(self.context_length or step.bound, step.bound)
        elif not self.context_length:
            raise InvalidArgument(
                "the program does not say how long its cache is; export it with the constant method get_max_seq_len"
            )
        bound = self._prefill.bound
        if self._prefill.is_static:
            self._least_chunk = self._most_chunk = bound
        else:
            self._least_chunk = self.constant("get_min_prefill_chunk", 1)
            self._most_chunk = min(bound, per_call or bound) if self.constant("enable_dynamic_shape", is_split) else 1

    def chunk_length(self, start: int, count: int) -> int:
        # A prefill with no position can only begin a text.
        may_prefill = count >= self._least_chunk and (self._prefill.position or not start)
        return max(1, min(count, self._most_chunk)) if may_prefill else 1

    def read(self, tokens: Sequence[int], start: int) -> Array:
        reader = self._prefill if len(tokens) > 1 and self.has_cache else self._step
        # The model is causal, so padding changes no row before it.
        padding = [0] * (reader.bound - len(tokens) if self._padded else 0)
        inputs = [token_array(reader.tokens, [*tokens, *padding])]
        if self._embeds:
            inputs = self.module.execute("token_embedding", *inputs)[:1]
        if reader.position:
            inputs.append(position_array(reader.position, start, len(tokens)))
        has_more_rows = len(tokens) > 1 and reader.logits.sizes[-2] > 1
        options = {"last_rows": 1 + len(padding)} if has_more_rows else {}
        (output, *_) = self.module.execute(reader.name, *inputs, **options)
        logits: Array = output.reshape(-1, output.shape[-1])[-1 - len(padding)]
        return logits

    def _reader(self, name: str) -> _Reader:
        kinds, tensors = signature(self.module, name)
        if self._embeds and tensors:
            embedder_kinds, embedder = signature(self.module, "token_embedding")
            kinds, tensors = embedder_kinds[:1] + kinds[1:], embedder[:1] + tensors[1:]
        is_cached = kinds == "iif" and self.constant("use_kv_cache", 1)
        if (is_cached or kinds == "if") and len(tensors[0].sizes) == 2 and len(tensors[-1].sizes) in (2, 3):
            return _Reader(name, tensors[0], tensors[1] if is_cached else None, tensors[-1])
        raise InvalidArgument(
            f"the program is not a language model: {name} must take integer tokens [1, length], "
            "then a position if it has a cache, and give logits"
        )

    def _shares_cache(self) -> bool:
        """If not, `decode` would never see what `prefill` has read. A shared buffer's key names the earlier method."""
        later = max("prefill", "decode", key=self.module.method_names.index)
        return not any(key.startswith((f"{later}#", f"{later}:")) for key in self.module.state_dict())
