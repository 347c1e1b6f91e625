"""Runs each module of isolated/ in namespaces of its own. Ray and S3 are started nowhere else."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.run.scale import namespace
from turnscope.errors import NotApplicableError
from turnscope.learning import download

HERE = Path(__file__).parent


def share_encoder(monkeypatch):
    """The namespace has no network and a home of its own, so it is lent the hub's cache."""
    try:
        _, _, tokenizer = download.locate(download.DEFAULT)
    except NotApplicableError:
        if os.environ.get("CI"):
            raise
        return False
    monkeypatch.setenv("HF_HUB_CACHE", str(tokenizer.parents[3]))
    return True


@pytest.mark.slow
@pytest.mark.parametrize("module", sorted(path.name for path in HERE.glob("isolated/test_*.py")))
def test_in_a_namespace(module, tmp_path, monkeypatch):
    namespace.require()
    pytest_options = ["-q", "--tb=short", f"--basetemp={tmp_path / 't'}", "-p", "no:cacheprovider"]
    if "starter" in (HERE / "isolated" / module).read_text() and not share_encoder(monkeypatch):
        pytest_options += ["-k", "not starter"]
    done = namespace.run(
        [sys.executable, "-m", "pytest", HERE / "isolated" / module, *pytest_options],
        home=tmp_path,
        cwd=HERE.parents[2],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        timeout=900,
    )
    if done.returncode != 0 or "skipped" in done.stdout.splitlines()[-1]:
        pytest.fail(done.stdout, pytrace=False)
