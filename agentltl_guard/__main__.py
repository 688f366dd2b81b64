"""The `agentltl-guard` command."""

import gc
import os
import sys


def main() -> None:
    # A hook runs before every tool call of a coding agent, so it must not pay for loading the whole command line.
    if sys.argv[1:2] == ["hook"] and len(sys.argv) > 2 and not any(word in ("-h", "--help") for word in sys.argv):
        _be_a_hook(sys.argv[2:])
    from agentltl_guard.cli.app import run

    run()


def _be_a_hook(argv: list[str]) -> None:
    """Collecting garbage, and taking the modules apart at the end, would be a tenth of this short life."""
    gc.disable()
    from agentltl_guard.hooks.code_cache import cached_imports

    with cached_imports():
        from agentltl_guard.hooks.process import run_hook

        status = run_hook(argv)
    sys.stdout.flush()
    os._exit(status)


if __name__ == "__main__":
    main()
