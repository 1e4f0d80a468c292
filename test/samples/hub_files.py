import pytest
from huggingface_hub.errors import LocalEntryNotFoundError

import embed


def fetch_or_skip(folder):
    try:
        return embed.fetch(folder)
    except LocalEntryNotFoundError:
        pytest.skip(f"{embed.MODEL} is not cached, and the hub cannot be reached")
