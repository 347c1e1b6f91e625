"""The text of a run in an index in the user's cache, which answers without the inputs."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import polars as pl
import polars.selectors as cs
import pyarrow as pa
from filelock import FileLock

from turnscope.corpus.batch import BATTLE_COLUMNS, ROLE, Batch
from turnscope.corpus.private import cache_folder
from turnscope.corpus.sources.archives import INSIDE
from turnscope.errors import TurnscopeError
from turnscope.methods.preference.reread import batches_with_responses
from turnscope.run.options import Progress
from turnscope.run.store import PLACE
from turnscope.run.stored import StoredRun
from turnscope.run.text_rows import TEXT_ROWS
from turnscope.search.catalogue import IDENTITY, NUMBER, Catalogue
from turnscope.search.texts import TURNS, Texts, first_prompts, matching, numbered_turns
from turnscope.version import __version__

FORMAT_VERSION = 1
_BLOCK_BYTES = 512 << 10  # read whole for one conversation
_BLOCKS_PER_TASK = 32
# What the index keeps of a record, beside its place.
_RECORD = ("ordinal", "id_given", "readable", "model", "language", "time", "user")
_ENTRY = "#entry"  # a conversation's place in the index, which another run's catalogue can look up


class Index(Texts):
    """Every turn, in compressed blocks of whole conversations, which only the user can read."""

    def __init__(self, catalogue: Catalogue, folder: Path) -> None:
        super().__init__(catalogue)
        # Held open, so that it outlasts a later run's index or a cleared cache.
        self._file = pa.OSFile(str(folder / "turns.arrow"))
        self._blocks = pa.ipc.open_file(self._file).num_record_batches
        entries = pl.read_parquet(folder / "conversations.parquet", glob=False)
        self._numbers = catalogue.numbers(entries)
        numbered = entries.with_columns(self._numbers)
        self._entries = catalogue.conversations.select(NUMBER).join(
            numbered.unique(NUMBER, keep="first"), NUMBER, "left", maintain_order="left"
        )

    @classmethod
    def find(cls, catalogue: Catalogue) -> Index | None:
        """The index, if it was built and no input has been touched since it was checked."""
        folder = _folder(catalogue.run)
        with suppress(OSError, ValueError, pl.exceptions.PolarsError):
            if json.loads((folder / "stamps.json").read_bytes()) == stamps(catalogue.run):
                return cls(catalogue, folder)
        return None

    @classmethod
    def open(cls, catalogue: Catalogue, progress: Progress) -> Index:
        """Built first, if it has to be."""
        if index := cls.find(catalogue):
            return index
        run, folder = catalogue.run, _folder(catalogue.run)
        progress("Checking the inputs", 0, None)
        before, batches = stamps(run), batches_with_responses(run)  # refuses a changed input
        try:
            folder.parent.mkdir(mode=0o700, exist_ok=True)
            with FileLock(folder.parent / "lock"):
                _write(folder.parent / "run", os.fsencode(run.folder.resolve()))
                index = None
                with suppress(OSError, ValueError, pl.exceptions.PolarsError):
                    index = cls(catalogue, folder)
                if index is None:
                    _remove_stale(folder)
                    _build(folder, batches, len(catalogue.conversations), progress)
                _write(folder / "stamps.json", json.dumps(before).encode())
                return index or cls(catalogue, folder)
        except OSError as error:
            raise TurnscopeError(
                f"{_home()}: cannot build the index of the text ({error.strerror or error}). Make "
                "room there, or set TURNSCOPE_CACHE to another folder."
            ) from error

    def batches(self, places: pl.DataFrame) -> Iterator[Batch]:
        wanted = places.select(PLACE).cast({"record": pl.Int64})
        entries = self._entries.join(wanted, PLACE, "semi", maintain_order="left")
        alike = pl.struct("corpus", is_battle=pl.col("side") != "").rle_id().alias("#batch")
        for part in entries.with_columns(alike).partition_by("#batch"):
            yield _batch(part, self.turns(part[NUMBER]))

    def turns(self, numbers: pl.Series) -> pl.DataFrame:
        blocks = self._entries["block"].gather(numbers).drop_nulls().unique().sort().to_list()
        wanted = pl.col(NUMBER).is_in(numbers.implode())
        numbered = pl.lit(self._numbers).gather(_ENTRY).alias(NUMBER)
        parts = (
            self._read(group).select(numbered, pl.exclude(_ENTRY)).filter(wanted)
            for group in _groups(blocks)
        )
        # Copied, or each text would keep its whole block in memory.
        return pl.concat([TURNS.to_frame(), *(p.with_columns(pl.col("text") + "") for p in parts)])

    def holding(self, pattern: str, role: str | None) -> pl.Series:
        def search(group: Sequence[int]) -> pl.Series:
            return matching(self._read(group), _ENTRY, pattern, role)

        with ThreadPoolExecutor(min(8, pl.thread_pool_size())) as pool:
            found = list(pool.map(search, _groups(range(self._blocks))))
        return self._numbers.gather(pl.concat([pl.Series(dtype=pl.UInt32), *found])).drop_nulls()

    def openings(self, numbers: pl.Series) -> pl.Series:
        return self._entries["opening"].gather(numbers)

    def identities(self, numbers: pl.Series) -> pl.DataFrame:
        """IDENTITY, as the inputs give it."""
        return self._entries.select(IDENTITY)[numbers]

    def _read(self, blocks: Sequence[int]) -> pl.DataFrame:
        reader = pa.ipc.open_file(self._file, options=pa.ipc.IpcReadOptions(use_threads=False))
        table = pa.Table.from_batches(map(reader.get_batch, blocks))
        return pl.DataFrame(pl.from_arrow(table, rechunk=False))


def stamps(run: StoredRun) -> list[str]:
    """The size and time of each local file that the text may come from."""
    if run.has(TEXT_ROWS):
        return [TEXT_ROWS]
    names = (entry[key] or "" for entry in run.manifest["inputs"] for key in ("path", "file"))
    paths = [Path(name.partition(INSIDE)[0]) for name in dict.fromkeys(names) if name]
    for place in (Path(given).expanduser() for given in run.moved):
        paths += sorted(place.rglob("*")) if place.is_dir() else [place]
    found = [os.fspath(given) for given in run.moved]
    for path in paths:
        with suppress(OSError):
            status = path.stat()
            found.append(f"{path.absolute()} {status.st_size} {status.st_mtime_ns}")
    return list(dict.fromkeys(found))


def clear_index(run: Path | None) -> int:
    """Remove the index of one run, or of all. Returns the bytes freed."""
    folder = _home() if run is None else _home_of(run)
    size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    if folder.exists():
        shutil.rmtree(folder)
    return size


def _home() -> Path:
    folder = cache_folder() / "view"
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def _home_of(run: Path) -> Path:
    return _home() / hashlib.sha256(os.fsencode(run.resolve())).hexdigest()[:16]


def _folder(run: StoredRun) -> Path:
    """Named for all that decides the text, so that a new run on the same inputs shares it."""
    manifest, options = run.manifest, run.manifest["options"]
    inputs = [
        [e["corpus"], e["file"], e["sha256"] or manifest["created"]] for e in manifest["inputs"]
    ]
    deciding = [FORMAT_VERSION, __version__, inputs, options["read"], options["seed"]]
    deciding.append(options.get("preference", {}).get("responses_sha256"))
    digest = hashlib.sha256(json.dumps(deciding, sort_keys=True).encode()).hexdigest()
    return _home_of(run.folder) / digest[:16]


def _remove_stale(folder: Path) -> None:
    """This run's earlier indexes, and those of runs that are gone."""
    for earlier in filter(Path.is_dir, folder.parent.iterdir()):
        shutil.rmtree(earlier)
    for pointer in _home().glob("*/run"):
        run = os.fsdecode(pointer.read_bytes())  # empty while another process writes it
        if run and not Path(run).exists():
            shutil.rmtree(pointer.parent, ignore_errors=True)


def _build(folder: Path, batches: Iterator[Batch], expected: int, progress: Progress) -> None:
    draft = folder.with_suffix(".draft")
    draft.mkdir(mode=0o700)
    try:
        for name in ("turns.arrow", "conversations.parquet"):
            (draft / name).touch(mode=0o600)
        entries = _write_turns(draft / "turns.arrow", batches, expected, progress)
        with (draft / "conversations.parquet").open("wb") as file:
            entries.write_parquet(file, compression="lz4")
        draft.replace(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _write_turns(
    path: Path, batches: Iterator[Batch], expected: int, progress: Progress
) -> pl.DataFrame:
    """Returns each conversation's place, record, block and opening."""
    as_arrow = partial(pl.DataFrame.to_arrow, compat_level=pl.CompatLevel.oldest())
    schema = as_arrow(TURNS.to_frame().rename({NUMBER: _ENTRY})).schema
    entries, done, blocks = [], 0, 0
    with pa.ipc.new_file(
        str(path), schema, options=pa.ipc.IpcWriteOptions(compression="lz4")
    ) as out:
        for batch in batches:
            kept = cs.by_name(*IDENTITY, *_RECORD, *BATTLE_COLUMNS, "fault", require_all=False)
            own = batch.conversations.select(kept).with_row_index(_ENTRY, done)
            turns = numbered_turns(batch, own[_ENTRY])
            sizes = turns.group_by(_ENTRY, maintain_order=True).agg(
                size=pl.col("text").str.len_bytes().cast(pl.Int64).sum(), turns=pl.len()
            )
            placed = sizes.with_columns(
                block=(pl.col("size").cum_sum() // _BLOCK_BYTES).rle_id() + blocks
            )
            start = 0
            for length in placed.group_by("block", maintain_order=True).sum()["turns"]:
                out.write_table(as_arrow(turns.slice(start, length).rechunk()))
                start, blocks = start + length, blocks + 1
            about = placed.select(_ENTRY, "block").join(
                first_prompts(turns, _ENTRY), _ENTRY, "left"
            )
            entries.append(own.join(about, _ENTRY, "left", maintain_order="left").drop(_ENTRY))
            done += len(own)
            progress("Indexing the text", min(done, expected), expected)
    return pl.concat(entries, how="diagonal_relaxed")


def _batch(entries: pl.DataFrame, turns: pl.DataFrame) -> Batch:
    is_first, is_battles = pl.col("side") != "b", entries["side"][0] != ""
    sides = entries.with_columns(row=(is_first.cum_sum() - 1).cast(pl.UInt32))
    id = pl.col("id").str.strip_suffix("::a") if is_battles else pl.col("id")
    records = sides.filter(is_first).select(
        "row", *PLACE, id, *_RECORD, *(BATTLE_COLUMNS if is_battles else ())
    )
    messages = sides.select(NUMBER, "row", "side").join(turns, NUMBER, maintain_order="left_right")
    no_time = pl.lit(None, records.schema["time"])
    return Batch(
        records,
        messages.select(
            "row", "side", pl.col("role").cast(ROLE), "text", time=no_time, blank=False
        ),
        sides.select("row", "side", detail="fault").drop_nulls(),
    )


def _groups(blocks: Sequence[int]) -> list[Sequence[int]]:
    return [blocks[at : at + _BLOCKS_PER_TASK] for at in range(0, len(blocks), _BLOCKS_PER_TASK)]


def _write(path: Path, data: bytes) -> None:
    path.touch(mode=0o600)
    path.write_bytes(data)
