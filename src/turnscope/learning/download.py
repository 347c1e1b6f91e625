"""Finding an encoder's two files, in a folder or on Hugging Face."""

import re
from contextlib import suppress
from pathlib import Path

from turnscope.corpus.sources.hub import quiet_hub
from turnscope.errors import InputError, NotApplicableError

DEFAULT = "Xenova/all-MiniLM-L6-v2@751bff37182d3f1213fa05d7196b954e230abad9"
GRAPHS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
TOKENIZER = "tokenizer.json"
LONGEST_WAIT = 30  # seconds for the hub to answer, however patient its client is set to be
_COMMIT = re.compile("[0-9a-f]{40}")
HUB_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:@([\w./-]+))?")


def locate(source: str) -> tuple[str, Path, Path]:
    """A name that finds the encoder again from anywhere, its ONNX graph and its tokenizer."""
    folder = Path(source).expanduser()
    if folder.is_dir():
        graph = next((folder / name for name in GRAPHS if (folder / name).is_file()), None)
        if graph is None or not (folder / TOKENIZER).is_file():
            raise InputError(
                f"{source}: an encoder's folder holds {TOKENIZER} and one of {', '.join(GRAPHS)}."
            )
        return str(folder.resolve()), graph, folder / TOKENIZER
    if not (name := HUB_NAME.fullmatch(DEFAULT if DEFAULT.startswith(f"{source}@") else source)):
        raise InputError(
            f"{source}: the encoder is neither a folder nor a Hugging Face name (OWNER/NAME). "
            "Give one with --encoder."
        )
    repository, revision = name.groups()
    tokenizer = _fetch(repository, revision, (TOKENIZER,))
    commit = tokenizer.parent.name
    return f"{repository}@{commit}", _fetch(repository, commit, GRAPHS), tokenizer


def _fetch(repository: str, revision: str | None, names: tuple[str, ...]) -> Path:
    """The first of `names` that exists. A copy in the cache is used without asking the network."""
    hub = quiet_hub()
    from huggingface_hub import constants

    # The client is slow to import, and its cache keeps a commit's files under the commit's name.
    own = Path(constants.HF_HUB_CACHE, f"models--{repository.replace('/', '--')}", "snapshots")
    for name in names if revision and _COMMIT.fullmatch(revision) else ():
        if (copy := own / str(revision) / name).is_file():
            return copy
    from huggingface_hub import errors

    for name in names:
        with suppress(ValueError):
            path = hub.try_to_load_from_cache(repository, name, revision=revision)
            if isinstance(path, str):
                return Path(path)
    patience = min(constants.HF_HUB_ETAG_TIMEOUT, LONGEST_WAIT)
    for name in names:
        try:
            # Asked once and briefly, where a download would retry for minutes without a network.
            url = hub.hf_hub_url(repository, name, revision=revision)
            hub.get_hf_file_metadata(url, timeout=patience)
            return Path(hub.hf_hub_download(repository, name, revision=revision))
        except Exception as error:  # the client passes on its HTTP library's errors as they are
            failure = error
            if not isinstance(error, errors.HfHubHTTPError):  # no answer at all
                break
    raise NotApplicableError(
        f"The encoder {repository} could not be had from Hugging Face "
        f"({type(failure).__name__}). Check the name and the connection, or put a copy in a "
        "folder and name that in --encoder or TURNSCOPE_ENCODER."
    ) from failure
