"""What a rule takes from the host: distribution tables, compiled pcap expressions, and the time."""

from __future__ import annotations

import functools
from collections.abc import Collection, Iterable
from dataclasses import replace

from .._bpf import classic, expressions
from .._host import bpf_syscall, pcap
from .._model import values
from .._model.drop import WINDOW
from .._model.errors import InputError
from .._model.impairment import DISTRIBUTIONS, Impairment
from .._model.rule import Resources, Rule, Table
from .._netlink.links import Link
from .._store import table_files
from .._tc import drop_class


def _table_names(impairments: Iterable[Impairment]) -> dict[str, None]:
    return {item.distribution: None for item in impairments if item.distribution not in DISTRIBUTIONS}


def _expressions(impairments: Iterable[Impairment]) -> dict[str, None]:
    return {text: None for item in impairments if item.drop for text in item.drop.filter or ()}


def _compile(expression: str, ethernet: bool) -> bytes:
    code = expressions.program(expression, functools.partial(pcap.compile_expression, ethernet=ethernet), ethernet)
    if not bpf_syscall.takes_classic(code):
        raise ValueError("compiles to a program that the kernel refuses, as the loop of protochain is. Do without it.")
    return classic.returning(code, 1)


def is_complete(rule: Rule) -> bool:
    """Whether a rule can be built with no file and no DNS. Only format 1 left rules that cannot."""
    if rule.impairment.distribution in DISTRIBUTIONS and not rule.impairment.drop:
        return True
    tables, filters = {table.name for table in rule.resources.tables}, dict(rule.resources.filters)
    return _table_names([rule.impairment]).keys() <= tables and _expressions([rule.impairment]).keys() <= filters.keys()


def window_origin_ns(impairment: Impairment, held: Rule | None, now_ns: int) -> int | None:
    """Returns the time from which a rule's window counts. It restarts only when its own values change."""

    def values_of(found: Impairment) -> object:
        window = found.drop and found.drop.window
        return window and (window, drop_class.seed_of(WINDOW, window, found.seed))

    if not values_of(impairment):
        return None
    return (held and values_of(held.impairment) == values_of(impairment) and held.resources.window_origin_ns) or now_ns


class Gatherer:
    """Gets the resources of one transaction's rules. It reads each file and compiles each expression once."""

    def __init__(self) -> None:
        self._table = functools.cache(lambda wanted: table_files.by_name(name=wanted))
        self._compiled = functools.cache(_compile)

    def _filters(self, texts: Iterable[str], known: Resources, link: Link) -> tuple[tuple[str, bytes], ...]:
        codes, compile_one = dict(known.filters), functools.partial(self._compiled, ethernet=link.ethernet)
        return tuple((text, codes.get(text) or values.read("drop.filter", text, compile_one)) for text in texts)

    def _fresh_table(self, name: str, known: Resources) -> Table:
        """Reads a table's file. If that is gone, a rule keeps the table that it has."""
        try:
            return self._table(name)
        except InputError:
            for table in known.tables:
                if table.name == name:
                    return table
            raise

    def check_table(self, impairment: Impairment, held: Rule | None) -> None:
        for name in _table_names([impairment]):
            self._fresh_table(name, held.resources if held else Resources())

    def gathered(self, rule: Rule, steps: Collection[Impairment], held: Rule | None, link: Link, now_ns: int) -> Rule:
        """Gives a rule that is being set the resources for itself and its steps.

        An edited table is loaded again. A host name is looked up when the list of expressions changes, and only then.
        """
        impairments, known = [rule.impairment, *steps], held.resources if held else Resources()
        texts, names = _expressions(impairments), _table_names(impairments)
        origin_ns = window_origin_ns(rule.impairment, held, now_ns)
        is_same_list = rule.scenario or list(texts) == [text for text, _code in known.filters]
        resources = Resources(
            tuple(self._fresh_table(name, known) for name in names),
            self._filters(texts, known if is_same_list else Resources(), link),
            origin_ns,
        )
        return rule if resources == rule.resources == Resources() else replace(rule, resources=resources)

    def completed(self, rule: Rule, link: Link) -> Rule:
        """Gives a rule what it lacks, and leaves it what it has."""
        if is_complete(rule):
            return rule
        known = rule.resources
        names = _table_names([rule.impairment]).keys() - {table.name for table in known.tables}
        filters = self._filters({**dict(known.filters), **_expressions([rule.impairment])}, known, link)
        return replace(
            rule, resources=known._replace(tables=(*known.tables, *map(self._table, names)), filters=filters)
        )
