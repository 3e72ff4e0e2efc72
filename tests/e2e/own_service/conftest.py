import pytest

from tests.support.person import Person


@pytest.fixture
def person(tmp_path):
    with Person(tmp_path) as person:
        yield person
