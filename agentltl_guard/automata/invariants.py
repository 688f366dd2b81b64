"""Most rules have the form G(trigger -> something about the past). What that form allows one to know in advance."""

from functools import lru_cache

from agentltl_guard.logic.core import CONNECTIVES, QUANTIFIERS, Node, Op, holds_now


def invariants_of(node: Node) -> list[Node] | None:
    """The conjuncts of a rule, if all are `G something`."""
    if node.op is Op.AND:
        parts = [invariants_of(child) for child in node.children]
        return None if None in parts else [invariant for part in parts for invariant in part or ()]
    if node.op is not Op.UNTIL or not node.weak:
        return None
    _, goal = node.children
    return [node] if goal.op is Op.OR and not goal.children else None


def since_in(node: Node) -> Node | None:
    """The `since` that a node is, if its operands speak of one event. `Y (a S b)` is that `since` before the event."""
    since = node.children[0] if node.op is Op.PREVIOUS else node
    allowed = (Op.SINCE,) if node.op is Op.PREVIOUS else (Op.SINCE, Op.EARLIER)
    is_alike = (since.kinds, since.weak) == (node.kinds, node.weak)
    is_flat = all(child.is_propositional for child in since.children)
    return since if since.op in allowed and is_alike and is_flat else None


@lru_cache(maxsize=1024)
def only_looks_back(root: Node, unrelated_events: tuple[int, ...]) -> bool:
    """Whether the rule has that form, and events with these masks neither break it nor change any `since` in it."""
    invariants = invariants_of(root)
    if invariants is None:
        return False
    for invariant in invariants:
        body, _ = invariant.children
        if not _keeps_its_past(body, unrelated_events):
            return False
        if not all(_holds_whatever_was(body, mask) for mask in unrelated_events if mask & invariant.kinds):
            return False
    return True


def _holds_whatever_was(node: Node, mask: int) -> bool:
    if node.op is Op.LITERAL:
        return holds_now(node, mask)
    if node.op not in CONNECTIVES and node.op not in QUANTIFIERS:
        return False
    verdicts = (_holds_whatever_was(child, mask) for child in node.children)
    return any(verdicts) if node.op is Op.OR else all(verdicts)


def _keeps_its_past(node: Node, masks: tuple[int, ...]) -> bool:
    if node.op is Op.LITERAL or node.op in CONNECTIVES or node.op in QUANTIFIERS:
        return all(_keeps_its_past(child, masks) for child in node.children)
    since = since_in(node)
    if since is None:
        return False
    keep, goal = since.children
    return all(holds_now(keep, mask) and not holds_now(goal, mask) for mask in masks if mask & since.kinds)
