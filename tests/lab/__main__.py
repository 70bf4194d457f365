"""The command line of ./dev."""

import argparse
import os
import signal
import sys

from tests.lab import environment, images, kernels, packages, suite
from tests.lab.errors import LabError


def _test(arguments: argparse.Namespace) -> int:
    if arguments.slow:
        return suite.run(suite.slow_tiers())
    return suite.run(suite.quick_tiers()) if arguments.quick else suite.run_all()


def _lint(_arguments: argparse.Namespace) -> int:
    return suite.run(suite.lint_tiers())


def _lab(arguments: argparse.Namespace) -> int:
    return kernels.named(arguments.kernel).run(arguments.command, arguments.pyroute2, arguments.timeout)


def _run(arguments: argparse.Namespace) -> int:
    os.execvp(arguments.program, [arguments.program, *arguments.arguments])


def _demo(_arguments: argparse.Namespace) -> int:
    return kernels.named(None).run(["python", "-P", "-m", "tests.demo"])


def _e2e(arguments: argparse.Namespace) -> int:
    return suite.end_to_end(arguments.arguments)


def _bench(arguments: argparse.Namespace) -> int:
    from tests.bench.peers import tcconfig_program

    # The sandbox has no network, so everything is fetched first.
    packages.require(packages.LOGINS)
    images.user_mode_linux()
    tcconfig_program("tcset")
    return kernels.named("own").run(["python", "-P", "-m", "tests.bench", *arguments.arguments], timeout_s=3600)


def _fuzz(arguments: argparse.Namespace) -> int:
    os.execvp("python", ["python", "-P", "-m", "tests.fuzz", *arguments.arguments])


def _parse(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev", description="Set up, test and measure chaos.network.")
    commands = parser.add_subparsers(required=True)

    test = commands.add_parser("test", help="run the linters and the tests")
    tier = test.add_mutually_exclusive_group()
    tier.add_argument("--slow", action="store_true", help="instead, the tests that take minutes each")
    tier.add_argument("--quick", action="store_true", help="only ruff, mypy, the unit tests and the smoke tests")
    test.set_defaults(action=_test)

    commands.add_parser("lint", help="run the linters").set_defaults(action=_lint)

    lab = commands.add_parser("lab", help="run a command as root on a test kernel")
    lab.add_argument("--kernel", choices=kernels.NAMES, help="default: own if it has netem, else 6.1")
    lab.add_argument("--pyroute2", metavar="VERSION", help="use this release of pyroute2")
    lab.add_argument("--timeout", type=float, default=kernels.DEFAULT_TIMEOUT_S, metavar="SECONDS")
    lab.add_argument("command", nargs="+", help="put -- before it")
    lab.set_defaults(action=_lab)

    run = commands.add_parser("run", help="run a command with the tools and the collection on its paths")
    run.add_argument("program")
    run.add_argument("arguments", nargs=argparse.REMAINDER)
    run.set_defaults(action=_run)

    commands.add_parser("demo", help="impair a link with a playbook, and measure it").set_defaults(action=_demo)

    for name, action, summary in (
        ("e2e", _e2e, "run the end-to-end tests; arguments go to pytest"),
        ("bench", _bench, "time tasks against Ansible's ping; see ./dev bench --help"),
        ("fuzz", _fuzz, "look for inputs that crash a parser; see ./dev fuzz --help"),
    ):
        # With no prefix of its own, the parser passes every option on.
        forwarder = commands.add_parser(name, help=summary, add_help=False, prefix_chars="\0")
        forwarder.add_argument("arguments", nargs="*")
        forwarder.set_defaults(action=action)
    return parser.parse_args(words)


def main() -> int:
    arguments = _parse(sys.argv[1:])
    # Unwind on these as on Ctrl-C, so that guests are stopped.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        environment.activate()
        return int(arguments.action(arguments))
    except (LabError, FileNotFoundError) as error:
        print(f"dev: {error}", file=sys.stderr)
        return 125
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
