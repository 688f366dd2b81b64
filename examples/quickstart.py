"""A scripted agent is refused, reads why, corrects itself and finishes. No key or network is needed."""

from agentltl_guard import Before, Call, Finally, Guard, Refused, Rule, Var

file = Var("file")
guard = Guard(
    [
        Rule("read-first", Before(Call("read", path=file), Call("write", path=file)), why="Never edit unseen text."),
        Rule("tested", Before("test", "push", since="write")),
        Rule("shipped", Finally("push", since="write")),
    ]
)


@guard.tool
def read(path: str) -> str:
    return "the old text"


@guard.tool
def write(path: str) -> str:
    return "written"


@guard.tool
def test() -> str:
    return "12 passed"


@guard.tool
def push() -> str:
    return "pushed"


TOOLS = {"read": read, "write": write, "test": test, "push": push}


def attempt(tool: str, arguments: dict[str, str]) -> None:
    """Where a model would read the message, this agent follows the same advice as data."""
    print(f"agent: {tool}({', '.join(map(repr, arguments.values()))})")
    try:
        print(f"  -> {TOOLS[tool](**arguments)}")
    except Refused as refusal:
        print(refusal)
        for step in refusal.decision.way_out or ():
            attempt(step.name, step.arguments)
        attempt(tool, arguments)


with guard.session() as session:
    attempt("write", {"path": "app.py"})
    while not (decision := session.finish()).allowed:
        print(f"agent: I am done.\n{decision.message}")
        for step in decision.way_out or ():
            attempt(step.name, step.arguments)
    print("Finished, with every rule kept.")
