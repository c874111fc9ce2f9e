"""Settings that all tests share."""

import signal

from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# A shell's background job starts with Ctrl-C ignored, and a test that interrupts a long call would then never end.
signal.signal(signal.SIGINT, signal.default_int_handler)
