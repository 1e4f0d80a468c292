"""What a case is, how its data is made, and how detc runs and times it."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]  # Of the checkout, or of the kit.
BUILD = ROOT / "build"
