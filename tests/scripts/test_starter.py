"""The starter's recipe must keep up with the code that it calls."""

import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from tests.methods.harms.local.conftest import starter  # noqa: F401
from turnscope.methods.harms.detector import REPLIES
from turnscope.methods.harms.local.starter import detector
from turnscope.text import risk


@pytest.mark.slow
@pytest.mark.usefixtures("starter")  # which skips where the encoder cannot be had
def test_a_small_build_writes_every_shipped_file_and_a_starter_that_loads(
    shared, tmp_path, monkeypatch
):
    script = Path(__file__).with_name("small_starter.py")
    done = subprocess.run(
        [sys.executable, script, shared / "data", tmp_path], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "| ConvAbuse | " in done.stdout
    assert "| `protects` | Written pairs | " in done.stdout

    shipped = [*detector.FOLDER.glob("*.npz"), *risk.FOLDER.glob("*.npz")]
    assert {path.name for path in tmp_path.glob("*.npz")} == {path.name for path in shipped}
    monkeypatch.setattr(detector, "FOLDER", tmp_path)
    replies = pl.DataFrame({"context": [[]], "reply": ["Good morning."]}, REPLIES)
    assert detector.load_starter().detect(replies)["status"].to_list() == ["ok"]
