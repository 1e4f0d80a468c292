"""Each fuzz target reads its seeds, whole and cut short."""

from pathlib import Path

import pytest

from conftest import BUILD, execute
from seeds import seeds_of, write_seeds

HERE = Path(__file__).parent
READERS = sorted(path.stem.removesuffix("_fuzzer") for path in HERE.glob("*_fuzzer.cpp"))


@pytest.mark.parametrize("reader", READERS)
def test_a_target_takes_its_seeds(reader, tmp_path):
    write_seeds(seeds_of(reader), tmp_path)
    execute(BUILD / f"test/fuzz/{reader}_fuzzer", tmp_path)
