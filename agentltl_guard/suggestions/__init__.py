"""Propose a policy from recorded runs.

Each proposer guesses rules from most of the runs. The engine then judges every guess on all of them, and only the few
that hold are kept.
"""

from collections.abc import Sequence

from agentltl_guard.errors import InputError
from agentltl_guard.suggestions import bounds, mentions, order, ties
from agentltl_guard.suggestions.calls import calls_of, failure_patterns
from agentltl_guard.suggestions.proposals import MIN_RUNS
from agentltl_guard.suggestions.selection import Sample, select
from agentltl_guard.suggestions.writing import policy_text
from agentltl_guard.traces.events import Began, Run

_ONE_IN = 4  # of so many runs, one is kept aside


def suggest(runs: Sequence[Run], *, successful: bool = False) -> str:
    """The text of a policy file. With `successful`, it is learnt from the runs that solved their task."""
    sample = _sample(runs, successful)
    failed_when = failure_patterns(runs)
    learning = [calls_of(run, failed_when) for run in sample.learning]
    tied = ties.propose(learning)
    tied += list(mentions.propose(learning, tied))
    proposals = [*tied, *order.propose(learning, tied), *bounds.propose(learning), *bounds.tools_used(sample.good)]
    return policy_text(select(proposals, sample, failed_when), sample, failed_when)


def _sample(runs: Sequence[Run], successful: bool) -> Sample:
    if successful and all(run.success is None for run in runs):
        raise InputError("None of the runs says whether it solved its task. Leave out --successful.")
    good = [run for run in runs if run.success or not successful]
    good = [run for run in good if any(isinstance(event, Began) for event in run.events)]
    if len(good) < MIN_RUNS:
        kind = "successful runs" if successful else "runs"
        raise InputError(f"A suggestion needs at least {MIN_RUNS} {kind} with calls, and there are {len(good)}.")
    # The first runs are always learnt from, so that a handful is enough to begin with.
    places_aside = set(range(MIN_RUNS, len(good), _ONE_IN))
    return Sample(
        learning=[run for place, run in enumerate(good) if place not in places_aside],
        kept_aside=[run for place, run in enumerate(good) if place in places_aside],
        failed=[run for run in runs if run.success is False] if successful else [],
    )
