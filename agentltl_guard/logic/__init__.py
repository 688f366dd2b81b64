"""Formulas: what users write, and the small core that it all reduces to."""
