import pytest


@pytest.fixture
def unrendered(monkeypatch):
    """Plots are drawn and not rasterised, which is most of what `explain` costs."""
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *given, **options: None)
