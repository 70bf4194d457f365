"""Property tests draw the same examples on every run. `--hypothesis-profile=search` looks further, at random."""

from hypothesis import HealthCheck, settings

settings.register_profile(
    "repeatable",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("search", settings.get_profile("repeatable"), derandomize=False, max_examples=1500)
settings.load_profile("repeatable")
