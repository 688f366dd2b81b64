"""`test`: run the examples that are written beside the rules."""

import logging
import textwrap
from typing import Annotated

import typer

from agentltl_guard.cli.output import say
from agentltl_guard.cli.policies import PolicyFile, PredicatesModule, load_policy


def test(
    policy: PolicyFile,
    strict: Annotated[bool, typer.Option("--strict", help="Exit 1 too if no example makes some rule refuse.")] = False,
    predicates: PredicatesModule = None,
) -> None:
    """Run the policy's examples, and name the rules that none of them makes refuse."""
    from agentltl_guard.policy_examples import run_examples

    loaded = load_policy(policy, predicates)
    logging.getLogger("agentltl_guard").setLevel(logging.ERROR)  # examples break rules on purpose
    failures, untested = run_examples(loaded)
    for failure in failures:
        say(f"{failure.place}: example {failure.example!r}, step {failure.step}:", "red")
        say(textwrap.indent(failure.problem, "    "))
    if untested:
        say(f"No example makes these rules refuse: {', '.join(untested)}.", "yellow")
    if not loaded.examples:
        say("The policy has no examples. List them under `examples`, each with a `name` and `steps`.", "red")
    say(f"{len(loaded.examples) - len(failures)} passed, {len(failures)} failed")
    if failures or not loaded.examples or (strict and untested):
        raise typer.Exit(1)
