"""Reading the options of a scenario. Every step is checked here, before the kernel is asked."""

from __future__ import annotations

import contextlib
import io
import json
import os
import stat
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple

from .._model import options, profiles, request, units, values
from .._model.errors import ChaosError, InputError, about
from .._model.impairment import Impairment
from .._model.rule import BOTH
from .._model.values import invalid, read
from .._store.timeline import COLUMNS, Recorder, Timeline, base_of
from . import timestamps, traces

KEYS = (*request.RULE_KEYS, "force", "profiles", "steps", "trace", "duration", "repeat", "start_at")
MAX_STEPS = 100_000
MAX_FILE_BYTES = 256 << 20

_STEP_KEYS = ("at", "stall", "profile", *options.OPTIONS)
_LONGEST_NS = request.MAX_EXPIRE_NS
_SHORTEST_ROUND_NS = units.MILLISECOND
_TIME = units.duration(_LONGEST_NS)
_IS_UPLOAD = (True, False)


class Part(NamedTuple):
    """What one direction plays. `samples` are the impairments to check it by, each with the path of its options."""

    timeline: Timeline
    samples: Mapping[Impairment, str]
    stalls: bool


@dataclass(frozen=True)
class Script:
    """`rule_keys` names the rules, with a stand-in for their impairment. `parts` is by whether one is the upload."""

    rule_keys: request.ImpairRequest
    parts: Mapping[bool, Part]
    start_wall_ns: int | None
    warnings: Sequence[str]


class _Step(NamedTuple):
    prefix: str
    at_ns: int
    stalled: bool
    profile: profiles.Profile | None
    own: Mapping[str, Any]
    is_bare: bool


def _rounds(value: object) -> int | None:
    if isinstance(value, bool):
        return None if value else 1
    if values.text(value).lower() in ("forever", "true", "yes"):
        return None
    try:
        return values.integer(1, 10**9)(value)
    except ValueError:
        raise ValueError("is not a number of rounds. Give 1 or more, or `forever`.") from None


def wall_clock_ns(value: object) -> int:
    """A reader of `start_at`."""
    text, now_ns = value.isoformat() if hasattr(value, "isoformat") else values.text(value), time.time_ns()
    if text.startswith("+"):
        return now_ns + _TIME(text[1:])
    moment = timestamps.parse(text)
    if moment and not moment[1]:
        raise ValueError("has no time zone, and hosts differ in theirs. Add Z for UTC, or an offset such as +02:00.")
    with contextlib.suppress(ValueError):
        moment = moment or (units.duration(10**30, units.SECOND)(text), True)
    if not moment or abs(moment[0] - now_ns) > 12 * _LONGEST_NS:
        raise ValueError(
            "is not a moment near now. Write it like +10s, like 2030-01-31T12:00:00Z, or as seconds since 1970."
        )
    return moment[0]


@contextlib.contextmanager
def opened(source: str, path: object) -> Iterator[IO[bytes]]:
    """Only regular files are opened: a pipe or a device may never end."""
    name = read(source, os.fspath(path) if isinstance(path, os.PathLike) else path, values.text)
    try:
        status = Path(name).stat()
        if not stat.S_ISREG(status.st_mode) or status.st_size > MAX_FILE_BYTES:
            raise invalid(source, name, f"is not a file of at most {MAX_FILE_BYTES >> 20} MiB. Give one.")
        file = Path(name).open("rb")  # noqa: SIM115
    except (OSError, ValueError) as error:
        raise invalid(source, name, f"cannot be read: {getattr(error, 'strerror', error)}. Check the path.") from None
    with file:
        yield file


class _Reader:
    def __init__(self, task: Mapping[str, Any], files: contextlib.ExitStack) -> None:
        self._task = task
        self._files = files
        self._defaults = options.read_options("", task, merging=False)
        self._profile = self._profile_of("", task)
        self._rounds = read("repeat", task.get("repeat", 1), _rounds)
        self.implied: dict[str, Any] = {"profile": self._profile.name} if self._profile else {}
        self.warnings: list[str] = []

    def _profile_of(self, prefix: str, written: Mapping[str, Any]) -> profiles.Profile | None:
        if "profile" not in written:
            return None
        return profiles.find(f"{prefix}profile", written["profile"], self._task.get("profiles"))

    def _recorder(self) -> Recorder:
        return Recorder(self._files.enter_context(tempfile.TemporaryFile()))

    def _round_ns(self, last_times: Sequence[int], end_ns: int | None) -> int:
        """Unless the end is given, the last step lasts as long as the one before it."""
        before_ns, last_ns = (0, *last_times)[-2:]
        round_ns = read("duration", self._task["duration"], _TIME) if "duration" in self._task else None
        if round_ns is None and not (end_ns or last_ns):
            raise about("duration", " is missing. A lone step does not say how long it lasts: give one such as 30s.")
        round_ns = (end_ns or 2 * last_ns - before_ns) if round_ns is None else round_ns
        if round_ns < _SHORTEST_ROUND_NS:
            problem = f": a round of {units.format_duration(round_ns)} is too short. Give 1ms or more."
            raise about("duration", problem, self._task.get("duration"))
        if round_ns * (self._rounds or 1) > _LONGEST_NS:
            message = "The scenario would last over 30d. Check its times and their unit, or use `repeat: forever`."
            raise InputError(message, "duration")
        return round_ns

    def _step(self, position: int, item: object) -> _Step:
        prefix = f"steps[{position}]."
        written = values.present(prefix[:-1], item, _STEP_KEYS)
        if "at" not in written:
            raise about(f"{prefix}at", " is missing. Give the time from the start, such as `at: 30s`.")
        return _Step(
            prefix,
            read(f"{prefix}at", written["at"], _TIME),
            read(f"{prefix}stall", written.get("stall", False), values.flag),
            self._profile_of(prefix, written) or self._profile,
            options.read_options(prefix, written, merging=False),
            len(written) == 1,
        )

    def _steps(self, listed: object) -> tuple[list[_Step], int]:
        if not isinstance(listed, (list, tuple)) or not 0 < len(listed) <= MAX_STEPS:
            problem = f": this is not a list of 1 to {MAX_STEPS} steps. Put `- ` before each, or use trace."
            raise about("steps", problem, listed)
        steps = [self._step(position, item) for position, item in enumerate(listed)]
        for earlier, step in zip(steps, steps[1:]):
            if step.at_ns <= earlier.at_ns:
                at = units.format_duration(step.at_ns)
                remedy = "Each time counts from the start, so put them in rising order."
                raise about(f"{step.prefix}at", f": {at} is not after the step before it. {remedy}", at)
        is_end = len(steps) > 1 and steps[-1].is_bare and "duration" not in self._task
        end_ns = steps.pop().at_ns if is_end else None
        round_ns = self._round_ns([step.at_ns for step in steps[-2:]], end_ns)
        if round_ns <= steps[-1].at_ns:
            raise invalid("duration", self._task["duration"], f"ends before {steps[-1].prefix[:-1]}. Give more.")
        if all(step.is_bare for step in steps) and not (self._defaults or self._profile):
            message = f"No step has an impairment. Give a profile, stall or one of {', '.join(options.EFFECTS)}."
            raise InputError(message, "steps")
        return steps, round_ns

    def _part_of_steps(self, steps: Sequence[_Step], round_ns: int, upload: bool) -> Part:
        recorder = self._recorder()
        samples: dict[Impairment, str] = {}
        bases: dict[str, int] = {}
        for step in steps:
            given = options.combine(self._defaults, step.own)
            given = step.profile.under(given, upload) if step.profile else given
            impairment = options.build(step.prefix, given, step.own)
            samples.setdefault(impairment, step.prefix)
            base = bases.setdefault(json.dumps(base_of(options.in_use(impairment))), len(bases))
            figures = impairment.delay_ns, impairment.jitter_ns, impairment.loss, impairment.rate_bps
            recorder.add([(step.at_ns, *figures, base, step.stalled)])
        timeline = recorder.finish(list(map(json.loads, bases)), round_ns, self._rounds)
        return Part(timeline, samples, any(step.stalled for step in steps))

    def steps(self, listed: object) -> dict[bool, Part]:
        steps, round_ns = self._steps(listed)
        named = next((step.profile for step in steps if step.profile), None)
        if not named:
            return dict.fromkeys(_IS_UPLOAD, self._part_of_steps(steps, round_ns, upload=True))
        self.implied["profile"] = named.name
        return {upload: self._part_of_steps(steps, round_ns, upload) for upload in _IS_UPLOAD}

    def _part_of_trace(self, source: str, file: IO[str], given: Mapping[str, Any]) -> Part:
        file.seek(0)
        trace, recorder = traces.recognise(source, file), self._recorder()
        survey = traces.Survey(source, trace, given)
        recorder.add(survey.rows())
        self.warnings += [*trace.warnings, *survey.warnings(self._defaults)]
        if trace.is_round_trip:
            self.implied["direction"] = BOTH
        if "rate" in trace.columns and not given.get("queue"):
            given = {**given, "queue": survey.queue()}
        model = next((name for name in options.LOSS_MODELS if name != "loss" and given.get(name)), None)
        if model and survey.highest["loss"]:
            raise about(model, f" and the loss in {source} are two models of loss. Give only one.")
        used = [name for name in COLUMNS if survey.highest[name]]
        extremes = ({name: figures[name] for name in used} for figures in (survey.lowest, survey.highest))
        samples = {options.build("", {**given, **figures}, self._defaults): "" for figures in extremes}
        round_ns = self._round_ns(survey.last_times, trace.end_ns)
        return Part(recorder.finish([base_of(given)], round_ns, self._rounds), samples, survey.stalls)

    def trace(self, path: object, name: str | None) -> dict[bool, Part]:
        with opened("trace", path) as raw, io.TextIOWrapper(raw, encoding="utf-8-sig", errors="replace") as file:
            source = f"trace: {name or path}"
            if not self._profile:
                return dict.fromkeys(_IS_UPLOAD, self._part_of_trace(source, file, self._defaults))
            halves = {upload: self._profile.under(self._defaults, upload) for upload in _IS_UPLOAD}
            return {upload: self._part_of_trace(source, file, given) for upload, given in halves.items()}


@contextlib.contextmanager
def reading(written: Mapping[str, Any], trace_name: str | None = None) -> Iterator[Script]:
    """The timelines are temporary files, which last as long as the block. Errors call the trace by `trace_name`."""
    task = values.present("", written, KEYS)
    if ("steps" in task) == ("trace" in task):
        raise InputError("A scenario needs either steps or trace. Give one of the two.", "steps")
    with contextlib.ExitStack() as files:
        reader = _Reader(task, files)
        try:
            parts = reader.steps(task["steps"]) if "steps" in task else reader.trace(task["trace"], trace_name)
        except InputError as error:
            # A cell's path has the file and the line, which are no part of the option's name.
            error.option = error.option and error.option.partition(":")[0]
            raise
        except OSError as error:
            raise ChaosError(f"The steps are kept in a temporary file: {error.strerror}. Make room for it.") from None
        scope = {key: task[key] for key in task if key in request.IMPAIR_KEYS and key not in options.OPTIONS}
        rule_keys = request.read_impair({**reader.implied, **scope, "delay": 1})
        start_wall_ns = read("start_at", task["start_at"], wall_clock_ns) if "start_at" in task else None
        yield Script(rule_keys, parts, start_wall_ns, reader.warnings)
