"""What a policy defines for its rules to use."""


class Definitions:
    """The policy's definitions as one rule sees them."""

    fingerprint = ""  # tells apart rules whose formulas read alike and mean different things
