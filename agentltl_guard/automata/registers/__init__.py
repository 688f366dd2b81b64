"""Registers hold what an automaton should not unroll: running calls, times and totals. They answer with atoms."""

from agentltl_guard.automata.registers.stopwatch import Stopwatch as Stopwatch  # TEMPORARY
