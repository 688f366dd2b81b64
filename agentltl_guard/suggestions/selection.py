"""Judge the proposals with the engine, and keep the strongest that together hold up few good runs."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from agentltl_guard.errors import PolicyError, PolicyWarning
from agentltl_guard.policy.rules import Policy
from agentltl_guard.suggestions.calls import calls_of
from agentltl_guard.suggestions.proposals import TOLERANCE, Proposal, Tally, identifier
from agentltl_guard.traces.events import Began, Run
from agentltl_guard.traces.scoring import Report

_MAX_RULES = 15  # more than this, and nobody reads them


class Sample(NamedTuple):
    learning: list[Run]
    kept_aside: list[Run]
    failed: list[Run]

    @property
    def good(self) -> list[Run]:
        return [*self.learning, *self.kept_aside]


class Suggestion(NamedTuple):
    proposal: Proposal
    good: Tally  # of the runs learnt from, and then those kept aside
    failed: Tally


def policy_data(proposals: Sequence[Proposal], failed_when: Sequence[str]) -> dict[str, Any]:
    """As in a policy file."""
    remember = {name: entry for proposal in proposals for name, entry in proposal.remember.items()}
    data = {"settings": {"failed_when": list(failed_when)} if failed_when else {}, "remember": remember}
    rules = [{"id": proposal.id, **proposal.rule, "why": proposal.why} for proposal in proposals]
    return {key: value for key, value in data.items() if value} | {"rules": rules}


def select(proposals: Sequence[Proposal], sample: Sample, failed_when: Sequence[str]) -> list[Suggestion]:
    proposals = _with_distinct_ids([proposal for proposal in proposals if _loads(proposal)])
    policy = _load(proposals, failed_when)
    good, failed = _tallies(policy, proposals, sample.good), _tallies(policy, proposals, sample.failed)
    judged = [Suggestion(proposal, good[proposal.id], failed[proposal.id]) for proposal in proposals]
    held_up: set[int] = set()
    kept: set[str] = set()
    for suggestion in sorted(judged, key=_weakness):
        fits = len(held_up | suggestion.good.broken) <= TOLERANCE * len(sample.good)
        if suggestion.good.holds() and fits and len(kept) < _MAX_RULES:
            held_up |= suggestion.good.broken
            kept.add(suggestion.proposal.id)
    return [suggestion for suggestion in judged if suggestion.proposal.id in kept]


def _weakness(suggestion: Suggestion) -> tuple[int, int, int]:
    return len(suggestion.good.broken), -len(suggestion.failed.broken), -len(suggestion.good.set_off)


def _tallies(policy: Policy, proposals: Sequence[Proposal], runs: Sequence[Run]) -> dict[str, Tally]:
    tallies = {proposal.id: Tally() for proposal in proposals}
    for number, run in enumerate(runs):
        violated = Report(run, policy).violated
        called = {event.tool for event in run.events if isinstance(event, Began)}
        if not called.isdisjoint(policy.shell_tools):
            called |= {command.tool for command in calls_of(run, ())}
        for proposal in proposals:
            if proposal.id in violated or called & proposal.tools:
                tallies[proposal.id].note(number, held=proposal.id not in violated)
    return tallies


def _load(proposals: Sequence[Proposal], failed_when: Sequence[str]) -> Policy:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", PolicyWarning)
        return Policy.from_dict(policy_data(proposals, failed_when))


def _loads(proposal: Proposal) -> bool:
    """A model can make up names of tools and arguments that no rule can spell."""
    try:
        _load([proposal], ())
    except PolicyError:
        return False
    return True


def _with_distinct_ids(proposals: Sequence[Proposal]) -> list[Proposal]:
    named: dict[str, Proposal] = {}
    for proposal in proposals:
        id = stem = identifier(proposal.id).replace("_", "-")
        number = 1
        while id in named:
            number += 1
            id = f"{stem}-{number}"
        named[id] = replace(proposal, id=id)
    return list(named.values())
