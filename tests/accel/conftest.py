"""Says which instruction sets the native tests ran on, and sets the clock of the delegates' trials."""

import pytest

from pte.kernels import native


def pytest_report_collectionfinish():
    """The header proper is hidden by `-q`."""
    status = native.status()
    return f"native engine: {', '.join(status.isas) or status.reason}"


@pytest.fixture
def fast_device(monkeypatch):
    """The seconds that a delegate's trial measures, which a test may change. Both sides still run."""
    seconds = {"device": 0.001, "cpu": 0.002}

    def measure(run):
        run()
        return seconds["device" if "device" in run.func.__name__ else "cpu"]

    monkeypatch.setattr("pte.accel.delegation.trial._seconds", measure)
    return seconds
