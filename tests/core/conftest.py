import pytest

from tests.core.subjects import JobSubject, NamedSubject, new_world


@pytest.fixture(params=[JobSubject, NamedSubject], ids=["job", "named"])
def make(request):
    """Makes a job or a named schedule, in a world of its own."""
    return lambda **fields: request.param(new_world(), **fields)
