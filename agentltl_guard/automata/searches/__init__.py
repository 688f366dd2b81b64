"""What could still happen: whether a rule can be met, whether rules conflict, and the way out of a refusal.

From the bottom up:

- `rule_slices`: one rule for one choice of values, and how a search steps it.
- `globs`, `examples`, `alphabet`: the few events that stand for all that some slices can tell apart.
- `product`, `search`: those slices side by side, and the runs that lead them to a goal.
- `neighbours`, `scenarios`, `situation`: which slices some planned events would touch, and whether they object.
- `subproblems`, `chaining`: plans that suit a few slices, and how to string them together to suit all.
- `doom`, `conflicts`, `lookahead`: whether a rule, or some rules together, can still be satisfied.
- `known_answers`, `planner`, `instructions`, `advice`: the way out of a refusal.

What a search cannot work out it assumes to be possible, so only its "no" is ever a reason to refuse.
"""
