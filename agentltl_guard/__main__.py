"""The `agentltl-guard` command."""

import sys


def main() -> None:
    # A hook runs before every tool call of a coding agent, so it must not pay for loading the whole command line.
    if sys.argv[1:2] == ["hook"] and len(sys.argv) > 2 and not any(word in ("-h", "--help") for word in sys.argv):
        from agentltl_guard.hooks.process import run_hook

        sys.exit(run_hook(sys.argv[2:]))
    from agentltl_guard.cli.app import run

    run()


if __name__ == "__main__":
    main()
