"""Ending the rules whose deadlines have come."""

from __future__ import annotations

from collections.abc import Sequence

from .._engine.transaction import Transaction
from .._runner.journal import Job


def expire(transaction: Transaction, jobs: Sequence[Job]) -> None:
    """Handles jobs of one namespace. It also mends a tree that a killed writer left half-built."""
    session = transaction.reopen(jobs[0].details["inode"], jobs[0].details["netns"])
    if session:
        views = transaction.begin([(session, job.details["index"]) for job in jobs])
        transaction.go_back(lambda view: view.unexpired)
        if len(views) < len(jobs):
            transaction.remove_orphans(session)
