import pytest
import torch


@pytest.fixture(autouse=True, scope="module")
def _denormals():
    """Training flushes them to zero for the whole process, which other tests share."""
    yield
    torch.set_flush_denormal(False)
