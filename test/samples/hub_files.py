import pytest
from huggingface_hub.errors import LocalEntryNotFoundError


def fetched_or_skip(fetch, *arguments):
    try:
        return fetch(*arguments)
    except LocalEntryNotFoundError:
        pytest.skip("the model is not cached, and the hub cannot be reached")
