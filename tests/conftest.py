"""Settings that all tests share."""

import signal

from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# A shell's background job starts with Ctrl-C ignored, and a test that interrupts a long call would then never end.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--one-case", action="store_true", help="run one case of each parametrized test, for an emulator")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--one-case"):
        items[:] = {item.nodeid.partition("[")[0]: item for item in items}.values()
