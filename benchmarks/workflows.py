"""CTL on a large graph, against pyModelChecking."""

import random

from pyModelChecking import CTL as peer
from pyModelChecking import Kripke

from agentltl_guard import Policy, Rule
from agentltl_guard.logic.ctl import CTL
from agentltl_guard.workflows import Workflow, verify
from benchmarks.table import Row, best_seconds

STATES = 100_000


def rows():
    """A ring with one random chord from each state. Both sides start from a graph that is already loaded."""
    rng, names = random.Random(0), [f"s{n}" for n in range(STATES)]
    edges = [(names[n - 1], target) for n in range(STATES) for target in (names[n], rng.choice(names))]
    workflow, kripke = Workflow(initial=names[0], nodes=names, edges=edges), Kripke(R=edges, L={names[-1]: {"p"}})
    policy = Policy([Rule("reachable", CTL.always_reachable(names[-1]))])

    def ours():
        assert verify(workflow, policy)["reachable"].verdict == "holds"

    def theirs():
        assert names[0] in peer.modelcheck(kripke, peer.AG(peer.EF("p")))

    seconds = best_seconds(ours, theirs, rounds=3)
    yield Row(f"`AG EF` on {STATES:,} states", *(each * 1000 for each in seconds), "pyModelChecking", "ms", 1 / 5)
