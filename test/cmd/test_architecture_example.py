"""The listings in the page on the architecture are what detc prints."""

import re
from pathlib import Path

import numpy as np

from conftest import ROOT

pytest_plugins = ["user"]


def lines_of(text):
    return " | ".join(" ".join(line.split()) for line in text.splitlines())


def test_the_listings_are_real(user):
    page = (ROOT / "docs/internals/architecture.md").read_text()
    Path("graph.json").write_text(re.search(r"```json\n(.*?)```", page, re.DOTALL)[1])
    np.save("w.npy", np.arange(2048, dtype="f4").reshape(64, 32))
    user("compile graph.json -o bundle --target sm_80 --dump stages")
    files = [*Path("stages").iterdir(), Path("bundle/sm_80.ptx")]
    printed = [lines_of(text) for text in [user("inspect bundle"), *(f.read_text() for f in files)]]

    listings = re.findall(r"```text\n(.*?)```", page, re.DOTALL)
    assert len(listings) >= 5
    for listing in listings:
        assert any(lines_of(listing) in text for text in printed), listing
    for stage in re.findall(r"`(\d\d-[a-z-]+\.txt)`", page):
        assert Path("stages", stage).exists()
