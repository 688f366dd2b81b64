"""Progression automata, and the monitor that steps them. No I/O happens here."""
