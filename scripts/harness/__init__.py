"""What scripts/gpu-check and scripts/bench share: cases, data, peers and reports."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]  # Of the checkout, or of the kit.
BUILD = ROOT / "build"
