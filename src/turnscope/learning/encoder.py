"""The sentence encoder: text in, tokens and vectors out."""

import hashlib
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from turnscope.errors import InputError, NotApplicableError
from turnscope.learning.download import locate
from turnscope.learning.graph import with_layers

Vectors = NDArray[np.float32]

PACKAGES = ("onnxruntime", "tokenizers", "huggingface_hub")
TOKENS_FROM_EACH_END = 64


class Encoder:
    def __init__(self, source: str) -> None:
        if missing := [name for name in PACKAGES if find_spec(name) is None]:
            raise NotApplicableError(
                f"Local detectors need {', '.join(missing)}. In a clone of turnscope, run: "
                'pip install ".[local]"'
            )
        self.source, graph, tokenizer = locate(source)
        try:
            digest = hashlib.sha256(model := graph.read_bytes())
            digest.update(tokenizer.read_bytes())
            self.digest = digest.hexdigest()
            self._encode = _encoding(tokenizer)
            model, self._outputs = with_layers(model)
            self._session = _start(model, graph.parent)
            self._inputs = [entry.name for entry in self._session.get_inputs()]
            self.width = len(self._vector(self.tokenise(["Hello."])[0]))
        except Exception as error:  # these libraries share no narrower class
            raise InputError(f"{source}: not a usable ONNX sentence encoder: {error}") from error

    def __reduce__(self) -> tuple[Any, ...]:
        return load_encoder, (self.source,)

    def tokenise(self, texts: Sequence[str]) -> list[list[int]]:
        return [encoding.ids for encoding in self._encode(list(texts))]

    def embed(self, texts: Sequence[str]) -> Vectors:
        """A vector for each text, from its first and last tokens.

        Texts go through one at a time. A quantised graph scales its activations by the whole
        batch, so in a batch a text's vector would depend on its neighbours.
        """
        with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
            vectors = list(pool.map(self._vector, self.tokenise(texts)))
        return np.array(vectors, np.float32).reshape(len(texts), self.width)

    def _vector(self, tokens: list[int]) -> Vectors:
        if len(tokens) > 2 * TOKENS_FROM_EACH_END:
            tokens = tokens[:TOKENS_FROM_EACH_END] + tokens[-TOKENS_FROM_EACH_END:]
        ids = np.array([tokens], np.int64)
        feed = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        layers = self._session.run(self._outputs, {name: feed[name] for name in self._inputs})
        return np.concatenate([layer[0].mean(axis=0) for layer in layers])


def _encoding(path: Path) -> Callable[[list[str]], Any]:
    """Whole texts, unpadded, in which a "[SEP]" that someone typed is text and no separator."""
    from tokenizers import Tokenizer

    tokenizer: Any = Tokenizer.from_file(str(path))
    if hasattr(tokenizer, "compile"):
        encode = tokenizer.compile().encode_batch
        return partial(encode, encode_special_tokens=True, padding=None, truncation=None)
    # Before 1.0, which is as far as transformers allows.
    tokenizer.no_padding()
    tokenizer.no_truncation()
    tokenizer.encode_special_tokens = True
    return partial(tokenizer.encode_batch)


@cache
def load_encoder(source: str) -> Encoder:
    return Encoder(source)


def chosen_encoder(given: str | None, otherwise: str) -> Encoder:
    return load_encoder(str(given or os.environ.get("TURNSCOPE_ENCODER") or otherwise))


def stored_encoder(folder: Path, settings: dict[str, Any], given: str | None) -> Encoder:
    """The encoder that a saved detector was trained on."""
    encoder = chosen_encoder(given, settings["encoder"])
    if encoder.digest != settings["encoder_sha256"]:
        raise InputError(
            f"The detector {folder.resolve().name} was trained on the encoder "
            f"{settings['encoder']}, and the files of {encoder.source} differ from those. "
            "Name a copy of the right one in --encoder or TURNSCOPE_ENCODER."
        )
    return encoder


def _start(model: bytes, folder: Path) -> Any:
    """A one-thread session. A large model keeps its weights in further files of the folder."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # on by default, and read at import
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4  # failures are raised; it need not print them too
    options.add_session_config_entry(
        "session.model_external_initializers_file_folder_path", str(folder)
    )
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
