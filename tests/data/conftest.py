import pytest

from harness.data.options import ReadOptions
from harness.data.read import read_matrix
from harness.wire.errors import InputError


@pytest.fixture
def read(tmp_path):
    """Read text or bytes from a file whose name says nothing of its format."""

    def read(content, **options):
        path = tmp_path / "data"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_matrix(path, ReadOptions(**options))

    return read


@pytest.fixture
def rows(read):
    def rows(content, **options):
        values = read(content, **options).values
        return (values.toarray() if hasattr(values, "toarray") else values).tolist()

    return rows


@pytest.fixture
def refusal(read):
    def refusal(content, **options):
        with pytest.raises(InputError) as caught:
            read(content, **options)
        assert str(caught.value).isprintable()
        return str(caught.value)

    return refusal
