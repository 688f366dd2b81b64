"""Registers hold what an automaton should not unroll: running calls, times and totals. They answer with atoms."""
