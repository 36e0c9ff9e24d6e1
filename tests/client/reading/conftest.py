import pytest


@pytest.fixture
def file(tmp_path):
    """Save text or bytes as a file, exactly as they are."""

    def save(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save
