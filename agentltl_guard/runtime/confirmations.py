"""`mode: confirm`: a refused call passes once if the user's next message is a yes."""

import re
from typing import NamedTuple

_MAX_PROPOSED = 256
_MAX_YES_LENGTH = 200
_AGREEMENT = (
    r"y|yes|yeah|yep|yup|ok|okay|sure|alright|all right|absolutely|definitely|certainly|of course|agreed|approved?|"
    r"(?:i )?(?:confirm|agree)|confirmed|(?:that(?:'s| is) )?(?:correct|fine)|that(?:'s| is) right|sounds good|"
    r"looks good|go ahead|go for it|(?:let's |you can |you may )?(?:proceed|do it)|please do"
)
_NO_WORD = "[-.,!;\N{EN DASH}\N{EM DASH}\N{THUMBS UP SIGN}]"
_COURTESY = r"please|thanks|thank you|and"
# An agreement, with nothing around it but more agreement and courtesies.
_YES = rf"(?:(?:{_COURTESY}) )*(?:{_AGREEMENT})(?: (?:{_AGREEMENT}|{_COURTESY}))*"


def is_yes(text: str) -> bool:
    """Whether the whole message only agrees. A question mark, a condition or any other word makes it no yes."""
    if len(text) > _MAX_YES_LENGTH:
        return False
    words = re.sub(_NO_WORD, " ", text.lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")).split()
    return re.fullmatch(_YES, " ".join(words)) is not None


class Confirmations(NamedTuple):
    """Events are named by their fingerprints. The fields are stored in this order."""

    proposed: tuple[str, ...] = ()  # refused since the user last wrote, for the model to put to the user
    confirmed: tuple[str, ...] = ()  # those that the user's latest message agreed to, and that have not yet run
    heard_user: bool = False

    def with_proposal(self, fingerprint: str) -> "Confirmations":
        if fingerprint in self.proposed:
            return self
        return self._replace(proposed=(*self.proposed, fingerprint)[-_MAX_PROPOSED:])

    def after_message(self, agrees: bool) -> "Confirmations":
        return Confirmations(confirmed=self.proposed if agrees else (), heard_user=True)

    def after_admission(self, fingerprint: str) -> "Confirmations":
        return self._replace(confirmed=tuple(other for other in self.confirmed if other != fingerprint))


HEARD_USER = Confirmations(heard_user=True)
