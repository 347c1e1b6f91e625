"""The manifest: what went into a run, so that it can be checked and repeated."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from turnscope.corpus.sources.files import File
from turnscope.corpus.sources.find import Source
from turnscope.report.components import Block, Table
from turnscope.report.wording import count
from turnscope.run.folder import FORMAT_VERSION
from turnscope.run.method import Analysis
from turnscope.run.store import plain
from turnscope.text import detectors
from turnscope.version import __version__

_FILES_SHOWN = 20


def describe_source(corpus: str, source: Source) -> dict[str, Any]:
    """`file` is the name that rows carry. A frame has no path, size or digest."""
    entry = {"corpus": corpus, "file": source.name, "path": None, "size": None, "sha256": None}
    if isinstance(source, File):
        return entry | {"path": str(source.path), "size": source.size, "sha256": source.sha256()}
    return entry


def make_manifest(
    command: str,
    options: Mapping[str, Any],
    inputs: Sequence[Mapping[str, Any]],
    analyses: Sequence[Analysis],
    engine: str,
) -> dict[str, Any]:
    manifest = {
        "tool": "turnscope",
        "format_version": FORMAT_VERSION,
        "version": __version__,
        "created": datetime.now(UTC).isoformat(),
        "command": command,
        "engine": engine,
        "language_detector": detectors.installed(),
        "options": options,
        "inputs": inputs,
        "provenance": {a.name: a.provenance for a in analyses if a.provenance},
        "checks": {f"{a.name}.{name}": ok for a in analyses for name, ok in a.checks.items()},
    }
    return dict(plain(manifest))


def file_name(entry: Mapping[str, Any]) -> str:
    """An input's name without its folders, which are the user's business."""
    return str(entry["file"]).replace("\\", "/").rpartition("/")[2]


def provenance_block(manifest: Mapping[str, Any]) -> Block:
    inputs, checks = manifest["inputs"], manifest["checks"]
    files = [
        [
            entry["corpus"],
            file_name(entry),
            (entry["sha256"] or "–")[:12],
            "–" if entry["size"] is None else f"{entry['size']:,}",
        ]
        for entry in inputs[:_FILES_SHOWN]
    ]
    checked = f" It passed {count(len(checks), 'consistency check')}." if checks else ""
    more = f"The first {_FILES_SHOWN} of {len(inputs):,} files" if len(inputs) > len(files) else ""
    return Block(
        "How this report was made",
        f"By turnscope {manifest['version']}, with the command {manifest['command']}.{checked} "
        "manifest.json has every option and digest.",
        tables=[Table(["Corpus", "File", "SHA-256", "Bytes"], files, more, text_columns=3)],
        folded=True,
    )
