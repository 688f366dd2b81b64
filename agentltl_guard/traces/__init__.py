"""Recorded runs: reading them, scoring them and reporting on them."""
