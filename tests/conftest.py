"""Hypothesis tries the same examples on every run, however slow the machine is."""

import gc

from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=15, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


def pytest_collection_finish():
    gc.freeze()  # or each collection would go through thousands of tests, and every library
