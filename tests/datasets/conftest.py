import pytest

from mprank.datasets import read_table


def pytest_make_parametrize_id(val, argname):
    """Keep bytes out of test ids: archives hold timestamps, and xdist's workers must agree."""
    return argname if isinstance(val, bytes) else None


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, **options)

    return read
