"""One run from start to end: measure, conclude, check, commit."""

import inspect
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from turnscope.command import Command, implements
from turnscope.corpus.batch import Batch
from turnscope.corpus.inputs import Input
from turnscope.corpus.logs import Logs, as_logs
from turnscope.corpus.options import ReadOptions
from turnscope.corpus.request import Request
from turnscope.corpus.sources.find import find_corpora
from turnscope.corpus.sources.remote import is_remote
from turnscope.errors import NotApplicableError
from turnscope.options import Options
from turnscope.report.page import Chapter
from turnscope.run import copies, store
from turnscope.run.accounts import account
from turnscope.run.assembly import R, assembling
from turnscope.run.engines import Engine, open_engine
from turnscope.run.finished import FinishedShards
from turnscope.run.manifest import describe_source, make_manifest
from turnscope.run.measure import measure_all
from turnscope.run.method import Analysis, Method
from turnscope.run.options import OutputOptions, Settings, reserved_columns
from turnscope.run.resume import Snapshot
from turnscope.run.shelf import Shelf
from turnscope.run.text_rows import TEXT_ROWS
from turnscope.run.unchanged import Unchanged, is_worth_shelving
from turnscope.run.workspace import Workspace


def library_function(
    command: Command, kind: type[Method[Any]], doc: str = ""
) -> Callable[..., Any]:
    """The function of a command that runs one method. `doc` adds to its help."""

    def function(data: Any, options: Options, reading: ReadOptions, settings: Settings) -> Any:
        logs = as_logs(data, reading)
        return run(kind.result, command.name, logs, [kind.plan(logs, settings, options)], settings)

    function.__name__ = function.__qualname__ = command.function_name
    function.__module__ = command.home
    about_data = "`data` is what `read` returns, or anything that it takes."
    function.__doc__ = f"{about_data}\n\n{inspect.cleandoc(doc)}".strip()
    function.__annotations__["return"] = kind.result
    return implements(command)(function)


def run(
    kind: type[R],
    command: str,
    logs: Logs,
    methods: Sequence[Method[Any]],
    settings: Settings,
    *,
    skipped: Mapping[str, str] | None = None,
    note: str = "",
) -> R:
    """Run methods over logs. `skipped` names those left out beforehand, and why."""
    if estimating := [method for method in methods if method.is_dry_run]:
        methods, settings, skipped = estimating, replace(settings, output=None), None
    request = _request(methods, settings)
    request.check(logs)
    several_files = len(logs.inputs) > 1
    with assembling(settings) as assembly:
        snapshot = Snapshot(logs)
        with open_engine(settings) as engine:
            unchanged = Unchanged(logs, snapshot, Shelf(), settings.engine == "local")
            before = Workspace(
                logs, settings, request, (), assembly.scratch, assembly.folder, engine, unchanged
            )
            methods = [method.prepare(before) for method in methods]
            own = {method.name: method.options() for method in methods}
            options = {"read": logs.options, **settings.recorded(), **own}
            scratch = snapshot.scratch(assembly.scratch, options)
            shelf = _shelf(snapshot, methods, settings, options) if several_files else Shelf()
            digests = [_describe(item, engine, snapshot, shelf) for item in logs.inputs]
            unchanged = replace(unchanged, shelf=shelf)
            read = unchanged.without_scans()
            measure, finished = partial(_measure, methods), FinishedShards(scratch, shelf, snapshot)
            tallies = measure_all(read, request, measure, settings, finished, engine)
            work = replace(before, tallies=tallies, scratch=scratch, unchanged=unchanged)
            analyses, chapters = _conclude(work, methods, dict(skipped or {}))
            inputs = [
                digest() | {"layout": item.columns.layout.name}
                for digest, item in zip(digests, logs.inputs, strict=True)
            ]
        snapshot.refuse_changes()
        shelf.drop_unused()
        manifest = make_manifest(command, options, inputs, analyses, settings.engine)
        result = kind(analyses, chapters, manifest, assembly.folder, note)
        if not settings.keep_text and any(entry["path"] is None for entry in inputs):
            result._held = logs
        return assembly.finish(result)


def publish(
    kind: type[R],
    command: str,
    analysis: Analysis,
    chapter: Chapter,
    settings: OutputOptions,
    *,
    inputs: Mapping[str, Any],
    options: Mapping[str, Any],
    rows: Mapping[str, pl.DataFrame] | None = None,
) -> R:
    """Make a run of an analysis of side tables. `inputs` are paths or frames, by name."""
    sources = find_corpora([{name: item for name, item in inputs.items() if item is not None}])
    described = [describe_source(name, item) for name in sources for item in sources[name]]
    recorded = {**settings.recorded(), analysis.name: options}
    manifest = make_manifest(command, recorded, described, [analysis], "local")
    with assembling(settings) as assembly:
        for name, frame in (rows or {}).items():
            store.write_rows(assembly.folder, name, [frame])
        return assembly.finish(kind([analysis], [chapter], manifest, assembly.folder))


def _request(methods: Sequence[Method[Any]], settings: Settings) -> Request:
    supplied = {name for method in methods for name in method.groups()}
    return Request(
        by=[name for name in settings.by if name not in supplied],
        keep=settings.keep,
        source=[name for method in methods for name in method.source_columns()],
        seed=settings.seed,
        reserved=reserved_columns(),
        measured=[name for method in methods for name in method.measured_columns()],
    )


def _measure(methods: Sequence[Method[Any]], batch: Batch) -> dict[str, pl.DataFrame]:
    for method in (method for method in methods if method.groups()):
        batch = method.with_groups(batch)
    frames = {name: frame for method in methods for name, frame in method.measure(batch).items()}
    return frames | copies.fingerprints(batch, _copies(methods))


def _copies(methods: Sequence[Method[Any]]) -> copies.Which:
    return copies.to_find([method.copies() for method in methods])


def _conclude(
    work: Workspace, methods: Sequence[Method[Any]], skipped: dict[str, str]
) -> tuple[list[Analysis], list[Chapter]]:
    found = copies.Copies.find(work.staged(copies.FINGERPRINTS), _copies(methods))
    work, analyses, chapters = replace(work, copies=found), [], []
    for method in methods:
        work.settings.progress(f"Analysing {method.name}", 0, None)
        try:
            analyses.append(method.conclude(work))
            chapters.append(method.report(analyses[-1]))
        except NotApplicableError as error:
            skipped[method.name] = str(error)
    if not analyses:
        raise NotApplicableError("\n".join(dict.fromkeys(skipped.values())))
    if work.settings.keep_text:
        work.write_rows(TEXT_ROWS, work.parts(TEXT_ROWS))
    coverage, data = account(work)
    return [*analyses, replace(coverage, skipped=skipped)], [*chapters, data]


def _shelf(
    snapshot: Snapshot, methods: Sequence[Method[Any]], settings: Settings, options: Any
) -> Shelf:
    is_local = settings.output is not None and not is_remote(settings.output)
    if not is_local or not (folder := settings.folder):
        return Shelf()
    shelf = snapshot.shelf(folder, options)
    if settings.reuse and not settings.keep_text and all(m.is_repeatable() for m in methods):
        return shelf
    shelf.clear()
    return Shelf()


def _describe(
    item: Input, engine: Engine, snapshot: Snapshot, shelf: Shelf
) -> Callable[[], dict[str, Any]]:
    """A file has to be hashed, which goes on beside the run."""
    describe = partial(describe_source, item.corpus, item.source)
    if not is_worth_shelving(item):
        return describe
    key = snapshot.key(item.corpus, [item.source.name])
    if stored := shelf.get(key):
        return partial(json.loads, stored)
    pending = engine.aside(describe)

    def described() -> dict[str, Any]:
        shelf.put(key, json.dumps(entry := pending()).encode())
        return entry

    return described
