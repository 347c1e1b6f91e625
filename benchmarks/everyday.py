"""The everyday runs against their targets, beside the first release or a plainer job."""

import io
import json
import shutil
import subprocess
import sys
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import polars as pl

from benchmarks import inputs, intensity
from benchmarks.harness import SCRATCH, TURNSCOPE, Timing, chosen, measure, sample, table, turnscope
from benchmarks.shapes import SHAPES, shaped

FIRST_RELEASE = "8cd6451"
RUN, OTHER_RUN = SCRATCH / "everyday-run", SCRATCH / "everyday-other-run"
WILDCHAT = "chats/wildchat/wildchat_sample.jsonl.gz"
# By command, the options of a run without a report or a harm screen.
BARE = {
    "intensity": ["--no-report"],
    "measure": ["--no-report"],
    "audit": ["--harms", "off", "--no-report"],
}


@dataclass(frozen=True)
class Row:
    """Our job beside another. A target is a least `speed` or a most `time`, as a ratio."""

    job: str
    ours: Timing
    beside: str
    theirs: Timing
    speed: float | None = None
    time: float | None = None
    size: float = 1  # of our input over theirs, where times are compared for each byte

    def cells(self) -> list[str]:
        time = self.ours.seconds / self.theirs.seconds / self.size
        ratio = f"{1 / time:.2f}× the speed" if self.speed else f"{time:.2f}× the time"
        target = ""
        if self.speed:
            target = f"at least {self.speed:g}: {'met' if 1 / time >= self.speed else 'missed'}"
        elif self.time:
            target = f"at most {self.time:g}: {'met' if time <= self.time else 'missed'}"
        timings = *self.ours.cells(), f"{self.theirs.seconds:.1f}"
        return [self.job, self.beside, *timings, ratio, target]


def small_audit(scale: float) -> Iterator[Row]:
    path = sample(WILDCHAT)
    yield _beside_first_release("Default `audit` of the WildChat sample", 3, "audit", path)


def large_audit(scale: float) -> Iterator[Row]:
    job = f"`audit --harms off --no-report`, {0.3 * scale:g} GB"
    path = inputs.chats(0.3 * scale)
    yield (whole := _beside_first_release(job, 2, "audit", path, *BARE["audit"]))
    alike = _bare("audit", path, "--no-built-in", repeat=3)
    yield Row(
        "The same without measures, as in the first release", alike, whole.beside, whole.theirs
    )


def harm_scan(scale: float) -> Iterator[Row]:
    job, path = f"`harms scan`, {15 * scale:g} MB", inputs.chats(0.015 * scale)
    yield _beside_first_release(job, 10, "harms scan", path, "--no-report", repeat=1)


def row_groups(scale: float) -> Iterator[Row]:
    """The `intensity` benchmark has the usual, smaller row groups."""
    path = inputs.chats(scale, "four-groups.parquet")
    ours = _bare("intensity", path, repeat=3)
    query = intensity.BASELINES / "intensity_duckdb.py", path, intensity.MARKERS, intensity.THEIRS
    theirs = measure(sys.executable, *query, repeat=3)
    intensity.share_equal(_scores(), intensity.scores(intensity.THEIRS), "DuckDB")
    yield Row(f"`intensity`, {scale:g} GB in four row groups", ours, "DuckDB", theirs, speed=1)


def no_language(scale: float) -> Iterator[Row]:
    labelled = _bare("intensity", inputs.chats(scale), repeat=3)
    ours = _bare("intensity", inputs.chats(scale, "unlabelled.parquet"), repeat=3)
    job = f"`intensity`, {scale:g} GB without a language column"
    yield Row(job, ours, "With one", labelled, time=1.4)


def one_more_file(scale: float) -> Iterator[Row]:
    yield _after_one_file(0.3 * scale, *BARE["audit"])
    yield _after_one_file(scale, *BARE["audit"])
    yield _after_one_file(scale)


def _after_one_file(gigabytes: float, *options: str) -> Row:
    folder = SCRATCH / "everyday-growing"
    *earlier, newest = sorted(_split(gigabytes, 31).iterdir())
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for path in earlier:
        (folder / path.name).hardlink_to(path)
    turnscope("audit", folder, RUN, *options)
    (folder / newest.name).hardlink_to(newest)
    ours = measure(*TURNSCOPE, "audit", folder, "-o", RUN, "--quiet", *options)
    fresh = turnscope("audit", folder, OTHER_RUN, *options)
    _require_same_tables(RUN, OTHER_RUN)
    job = f"`{' '.join(['audit', *options])}`, {gigabytes:g} GB, after one file joins 30"
    return Row(job, ours, "A fresh run", fresh, time=0.25)


def tiny_files(scale: float) -> Iterator[Row]:
    count = max(round(5000 * scale), 2)
    for kind in ("jsonl", "csv", "parquet"):
        whole = _bare("intensity", _split(0.045 * scale, 1, kind), repeat=3)
        expected = _scores()
        ours = _bare("intensity", _split(0.045 * scale, count, kind), repeat=3)
        if not _scores().equals(expected):
            raise SystemExit(f"The tiny .{kind} files gave other scores than one file.")
        yield Row(f"`intensity`, {count:,} tiny .{kind} files", ours, "One file", whole, time=3)


def many_groups(scale: float) -> Iterator[Row]:
    path = inputs.chats(0.2 * scale, "teams.parquet")
    for command in BARE:
        ungrouped = _bare(command, path)
        for count in inputs.TEAMS:
            ours = _bare(command, path, "--by", f"team_{count}")
            job = f"`{command} --by`, {count:,} groups in {0.2 * scale:g} GB"
            yield Row(job, ours, "Without `--by`", ungrouped, time=2)


def shapes(scale: float) -> Iterator[Row]:
    paths = {shape: shaped(0.1 * scale, shape) for shape in SHAPES}
    plain_path = paths.pop("plain")
    plain, expected = _bare("intensity", plain_path), _read()
    for shape, path in paths.items():
        ours, size = _bare("intensity", path), path.stat().st_size / plain_path.stat().st_size
        if _read() != expected:
            raise SystemExit(f"The {shape} held {_read():,} conversations, not {expected:,}.")
        job = f"`intensity`, {shape}"
        yield Row(job, ours, "Plain JSON Lines, for each byte", plain, time=3, size=size)
        limited = _bare("intensity", path, "--limit", 100)
        yield Row(f"{job}, `--limit 100`", limited, "The whole input", ours)


JOBS = {
    job.__name__.replace("_", "-"): job
    for job in (
        *(small_audit, large_audit, harm_scan, row_groups, no_language),
        *(one_more_file, tiny_files, many_groups, shapes),
    )
}


def _bare(command: str, path: Path, *more: object, repeat: int = 1) -> Timing:
    return turnscope(command, path, RUN, *BARE[command], *more, repeat=repeat)


def _beside_first_release(
    job: str, speed: float, command: str, path: Path, *more: object, repeat: int = 3
) -> Row:
    arguments = *command.split(), path, "--quiet", *more
    theirs = measure(
        *_first_release(), *arguments, "-o", OTHER_RUN, repeat=repeat, output=OTHER_RUN
    )
    ours = measure(*TURNSCOPE, *arguments, "-o", RUN, repeat=repeat, output=RUN)
    if _read(RUN) != _read(OTHER_RUN):
        raise SystemExit(f"The first release read another number of conversations in {path}.")
    return Row(job, ours, "The first release", theirs, speed=speed)


@cache
def _first_release() -> list[str]:
    """Its command. The source comes from this repository's history."""

    def write(folder: Path) -> None:
        archive = ["git", "-C", Path(__file__).parents[1], "archive", FIRST_RELEASE, "src"]
        done = subprocess.run(archive, stdout=subprocess.PIPE)
        if done.returncode:
            raise SystemExit(f"This needs a clone with commit {FIRST_RELEASE}, the first release.")
        with tarfile.open(fileobj=io.BytesIO(done.stdout)) as source:
            source.extractall(folder, filter="data")

    source = inputs.built(f"release-{FIRST_RELEASE}", write) / "src"
    program = ["env", f"PYTHONPATH={source}", *TURNSCOPE]
    _warm_up(program)
    return program


def _warm_up(program: list[str]) -> None:
    """A first run compiles the text passes, and may fetch the harm screen's encoder."""
    arguments = "audit", sample(WILDCHAT), "--limit", 20, "--no-report", "--quiet"
    measure(*program, *arguments, "-o", OTHER_RUN, output=OTHER_RUN)


def _split(gigabytes: float, count: int, kind: str = "jsonl") -> Path:
    """A folder with so much text, in so many files."""

    def write(folder: Path) -> None:
        chats, save = pl.read_parquet(inputs.chats(gigabytes)), inputs.FORMS[f"plain.{kind}"]
        folder.mkdir(exist_ok=True)
        for n in range(count):
            part = chats[n * len(chats) // count : (n + 1) * len(chats) // count]
            save(iter([part]), folder / f"{n:05}.{kind}")

    return inputs.built(f"chats-{gigabytes:g}GB-{count}-{kind}-files", write)


def _scores() -> pl.DataFrame:
    return intensity.scores(RUN / "rows" / "conversations")


def _read(run: Path = RUN) -> int:
    return json.loads((run / "summary.json").read_bytes())["coverage"]["read"]


def _require_same_tables(run: Path, other: Path) -> None:
    def tables(folder: Path) -> dict[str, bytes]:
        return {path.name: path.read_bytes() for path in (folder / "tables").glob("*.csv")}

    if not tables(run) or tables(run) != tables(other):
        raise SystemExit(f"The tables in {run} are not those of a fresh run, in {other}.")


def main() -> None:
    names, scale = chosen(__doc__, JOBS)
    _warm_up(TURNSCOPE)
    rows = [row.cells() for name in names for row in JOBS[name](scale)]
    header = ["Job", "Beside", *Timing.HEADER, "Its seconds", "Ratio", "Target"]
    print(table(header, rows, text_columns=2))
    print(
        "\nWhole processes, on WildChat's text. Only the default `audit` writes a report or, with "
        "`harms scan`, screens for harms. The `scale` benchmark shows how memory grows."
    )


if __name__ == "__main__":
    main()
