"""The one error that ./dev shows without a traceback."""


class LabError(Exception):
    """The lab could not be set up, or did not finish its job."""
