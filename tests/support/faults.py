"""Hooks in front of the collection's netlink calls, to inject a failure or to look at the kernel half-way."""

import contextlib
import errno
import itertools
from unittest import mock

from ansible_collections.chaos.network.plugins.module_utils._model.errors import KernelError
from ansible_collections.chaos.network.plugins.module_utils._netlink.connection import Netlink

MESSAGE = "injected failure"


@contextlib.contextmanager
def before_each(method, hook):
    """Call `hook(n)` before the nth `write` or `dump`, counting from 0."""
    real, numbers = getattr(Netlink, method), itertools.count()

    def hooked(self, *arguments, **options):
        hook(next(numbers))
        return real(self, *arguments, **options)

    with mock.patch.object(Netlink, method, hooked):
        yield


def failing(method, at):
    """Make that one `write` or `dump` fail before it reaches the kernel."""

    def fail(number):
        if number == at:
            raise KernelError(errno.EIO, MESSAGE)

    return before_each(method, fail)


def count_calls(method, action):
    numbers = []
    with before_each(method, numbers.append):
        action()
    return len(numbers)
