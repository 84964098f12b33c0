import pytest

from tailwatch.common.params import DataSection
from tailwatch.tables import Column, read_table


@pytest.fixture
def read(tmp_path):
    """Read text as a file, into columns given as name=kind or as Column objects."""

    def read(text, *columns, options=None, name="log.csv", others=False, **kinds):
        file = tmp_path / name
        file.write_bytes(text.encode() if isinstance(text, str) else text)
        wanted = [*columns, *(Column(key, kind, required=True) for key, kind in kinds.items())]
        return read_table([file], wanted, DataSection(**options or {}), others=others)

    return read
