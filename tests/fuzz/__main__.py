"""The command line of ./dev fuzz. What it finds belongs in tests/unit."""

import argparse
import contextlib
import sys

from tests.lab.cache import CACHE
from tests.lab.environment import installed_apart


def main() -> None:
    sys.path.append(str(installed_apart("atheris")))
    import atheris

    with atheris.instrument_imports(include=["ansible_collections"]):
        from ansible_collections.chaos.network.plugins.module_utils import api
        from tests.fuzz.targets import TARGETS

    parser = argparse.ArgumentParser(prog="./dev fuzz", description="Look for inputs that crash a parser.")
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("--seconds", type=int, default=60)
    arguments = parser.parse_args()
    target, examples = TARGETS[arguments.target]
    corpus = CACHE / "fuzz" / arguments.target
    corpus.mkdir(parents=True, exist_ok=True)
    for number, example in enumerate(examples):
        (corpus / f"example-{number}").write_bytes(example)

    def attempt(data: bytes) -> None:
        with contextlib.suppress(api.ChaosError):
            target(data)

    limits = [f"-max_total_time={arguments.seconds}", "-timeout=10", "-verbosity=0", "-print_final_stats=1"]
    atheris.Setup([parser.prog, str(corpus), f"-artifact_prefix={corpus}-", *limits], attempt)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
