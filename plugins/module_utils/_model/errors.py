"""The errors that callers see. Every message names a cause and a remedy."""

from __future__ import annotations

import os
from typing import Any


class ChaosError(Exception):
    """Base of all our errors.

    `option` is the path of the option at fault, such as `rules[0].match.port`, and `value` is what it was given.
    `result` holds what was known of the interfaces when the call failed.
    """

    def __init__(self, message: str, option: str | None = None, value: object = None) -> None:
        super().__init__(message)
        self.option = option
        self.value = value
        self.result: dict[str, Any] = {"changed": False, "divergences": [], "applied": [], "before": []}

    def __reduce__(self) -> tuple[Any, ...]:
        """Lets it pass between processes, whatever its constructor takes."""
        return Exception.__new__, (type(self), *self.args), vars(self)


class InputError(ChaosError):
    """An option is wrong, or names something that does not exist."""

    def __init__(self, message: str, option: str | None, value: object = None) -> None:
        super().__init__(message, option, value)

    def under(self, prefix: str) -> InputError:
        """Returns this error for an option that stands inside another, such as `steps[2].`."""
        return type(self)(f"{prefix}{self}", f"{prefix}{self.option}", self.value)


def about(option: str, problem: str, value: object = None) -> InputError:
    """Makes the error whose message starts with the option's path."""
    return InputError(option + problem, option, value)


class UnknownKeyError(InputError):
    """A mapping has a key that this release does not know."""


class TraceError(InputError):
    """A trace is wrong. The message has its file and line."""

    def __init__(self, message: str) -> None:
        super().__init__(message, "trace")


class RefusedError(ChaosError):
    """The request is valid, but would cut off the management path or destroy another owner's qdisc."""


class UnsupportedError(ChaosError):
    """This host lacks a kernel module, a capability or a library."""


class MissingLibraryError(UnsupportedError):
    """pyroute2 is absent or too old."""


class PartlyAppliedError(ChaosError):
    """A call failed and could not put everything back. After any other error, nothing has changed."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.result["changed"] = True


class KernelError(ChaosError):
    """The kernel refused a request, or did not answer. `code` is the errno."""

    def __init__(self, code: int, detail: str = "") -> None:
        self.code = code
        self.detail = detail.rstrip(".") or os.strerror(code)
        super().__init__(f"The kernel answered: {self.detail}.")
