"""Running the examples of a page of the documentation as they stand."""

import json
import re
import subprocess

from tests.lab.cache import CHECKOUT


class Guide:
    """A block that starts with `# NAME` is that file, in a directory that also says how to reach the lab's hosts."""

    def __init__(self, fleet, page, directory=None):
        self.fleet = fleet
        self.directory = directory or fleet.controller.directory / page.replace("/", "-")
        blocks = re.findall(r"^```(\w+)\n(.*?)^```", (CHECKOUT / "docs" / page).read_text(), re.DOTALL | re.MULTILINE)
        self.commands = [line for kind, text in blocks if kind == "console" for line in text.splitlines()]
        self.shown = [line for kind, text in blocks if kind == "text" for line in text.splitlines()]
        (self.directory / "host_vars").mkdir(parents=True, exist_ok=True)
        for name, variables in fleet.controller.inventory.items():
            (self.directory / "host_vars" / f"{name}.json").write_text(json.dumps(variables))
        for _kind, text in blocks:
            if named := re.match(r"# (\S+\.\w+)\n", text):
                (self.directory / named[1]).write_text(text)

    def run(self, command, succeeds=True):
        controller = self.fleet.controller
        with controller.namespace.entered():
            done = subprocess.run(
                command,
                shell=True,
                cwd=self.directory,
                env={**controller.environment, "CHAOS_LAB_RECORD": "/dev/null"},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                timeout=240,
                check=False,
            )
        assert (done.returncode == 0) == succeeds, done.stdout + done.stderr
        return done.stdout

    def run_next(self):
        return self.run(self.commands.pop(0))

    def assert_shown_in(self, output):
        assert self.shown
        for line in self.shown:
            assert line in output
