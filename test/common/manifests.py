"""Changes to a bundle's manifest."""

import hashlib
from pathlib import Path


def rewrite_manifest(old, new, bundle="bundle"):
    """Edits it as a faulty or a newer compiler would write it: with the right hash."""
    path = Path(bundle) / "manifest.json"
    text = path.read_text()
    assert old in text
    first, _, rest = text.replace(old, new).split("\n", 2)
    digest = hashlib.sha256(f"{first}\n{rest}".encode()).hexdigest()
    path.write_text(f'{first}\n  "sha256": "{digest}",\n{rest}')
