"""Print the table of docs/benchmarks.md: `python -m benchmarks [PART...]`."""

import compileall
import logging
import sys
from importlib import import_module
from pathlib import Path

PARTS = [
    "calls",
    "growth",
    "cliffs",
    "dejavu",
    "procedures",
    "lookahead",
    "loading",
    "mixed",
    "startup",
    "stores",
    "scoring",
    "analysis",
    "workflows",
    "shell",
    "hooks",
    "adapters",
    "mcp_overhead",
    "frameworks",
]

if unknown := set(sys.argv[1:]) - set(PARTS):
    sys.exit(f"No such part: {', '.join(unknown)}. The parts are {', '.join(PARTS)}.")
logging.disable(logging.WARNING)
for folder in ("agentltl_guard", "adapters"):  # as in an installed package
    compileall.compile_dir(Path(__file__).parents[1] / folder, quiet=1)
print("| Work | Ours | Baseline | Ratio | Target | |\n|---|---|---|---|---|---|")
for part in sys.argv[1:] or PARTS:
    for row in import_module(f"benchmarks.{part}").rows():
        print(row, flush=True)
