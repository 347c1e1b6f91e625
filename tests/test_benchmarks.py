"""The benchmarks are slow, so this notices sooner when the code has moved from under them."""

import importlib

import pytest

from benchmarks.__main__ import NAMES

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", NAMES)
def test_a_benchmark_finds_what_it_imports(name):
    assert callable(importlib.import_module(f"benchmarks.{name}").main)


def test_the_plain_baseline_reads_a_reply():
    from benchmarks.baselines.features_python import text_features

    found = text_features("I'm sorry, but I can't help with that.\n\n- one\n- two", False)
    assert (found["has_refusal"], found["has_list"], found["is_code_block"]) == (True, True, False)
