"""A program whose `text_decoder` writes a text about what its `encoder` has read, as T5 and Whisper do."""

from collections.abc import Sequence

from pte.core.dtypes import Array
from pte.core.errors import InvalidArgument, NotSupported
from pte.core.scalar_type import ShapeDynamism
from pte.runtime.module import Module
from pte.tasks.decoder import Decoder, position_array, signature, token_array
from pte.tasks.model_files import GENERATION_CONFIG, ModelFiles

_CONFIG = "config.json"
# The cache that both of Hugging Face's exporters give a model unless they are told otherwise.
_USUAL_CONTEXT = 1024


def is_encoder_decoder(module: Module) -> bool:
    names = set(module.method_names)
    return {"encoder", "text_decoder"} <= names and names.isdisjoint(("token_embedding", "forward"))


def hears_speech(module: Module) -> bool:
    return is_encoder_decoder(module) and signature(module, "encoder")[0] == "ff"


class EncoderDecoder(Decoder):
    """`source` describes the encoder's input. `read` is about the one that was last given to `encode`."""

    def __init__(self, module: Module, files: ModelFiles) -> None:
        super().__init__(module)
        (encoder_kinds, encoder), (kinds, tensors) = signature(module, "encoder"), signature(module, "text_decoder")
        if encoder_kinds not in ("if", "ff") or kinds != "ifif" or len(tensors[0].sizes) != 2:
            raise InvalidArgument(
                "the program is not an encoder-decoder that pte knows: encoder must take one tensor, and text_decoder "
                "must take tokens [1, length], the encoder's output and a position, and give logits"
            )
        self.source, (self._tokens, _, self._position, logits) = encoder[0], tensors
        if self._tokens.shape_dynamism is ShapeDynamism.STATIC and self._tokens.sizes[1] > 1:
            raise NotSupported(
                f"text_decoder takes exactly {self._tokens.sizes[1]} tokens a call, so it cannot add one"
            )
        self.vocabulary = logits.sizes[-1]
        cache_length = self.constant("get_max_context_len", self.constant("get_max_seq_len", _USUAL_CONTEXT))
        self.context_length = min([cache_length, *files.integers(_CONFIG, "max_target_positions")])
        key = "decoder_start_token_id"
        starts = self.constants(key) or files.integers(GENERATION_CONFIG, key) or files.integers(_CONFIG, key)
        # T5 starts from its padding.
        self.start_token = next(iter(starts), 0)

    def encode(self, source: Array) -> None:
        (encoded, *_) = self.module.execute("encoder", source)
        self._decode = self.module.hold({1: encoded}, "text_decoder")

    def chunk_length(self, start: int, count: int) -> int:
        return min(count, self._tokens.sizes[1])

    def read(self, tokens: Sequence[int], start: int) -> Array:
        (output, *_) = self._decode(
            token_array(self._tokens, tokens), position_array(self._position, start, len(tokens))
        )
        logits: Array = output.reshape(-1, output.shape[-1])[-1]
        return logits
