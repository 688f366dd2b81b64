import pytest

from agentltl_guard import PolicyError
from tests.expressions.evaluating import program_of


@pytest.mark.parametrize(
    "text, cause, marked",
    [
        ("ordr[args.id].total > 1", "Did you mean 'order'", "ordr"),
        ('"é" == args.a and amount > 1', "args.amount", "amount"),
        ("context.usr == 1", "Did you mean 'user'", "context.usr"),
        ("order.total > 1", "has a key", "order"),
        ('said == "x"', "only be searched", "said"),
        ('open("f") == 1', "no function 'open'", "open"),
        ('args.a.format(1) == ""', "no method 'format'", "args.a.format"),
        ("args.__class__ == 1", "not Python", "args.__class__"),
        ("(lambda: 1) == 1", "cannot do this", "lambda: 1"),
        ('f"{args.a}" == ""', "cannot do this", 'f"{args.a}"'),
        ("(a := 1) == 1", "cannot do this", "a := 1"),
        ("args.a[1:] == 1", "cannot do this", "1:"),
        ("len(args.a, 1) > 0", "len(args.items)", "len(args.a, 1)"),
        ("len(args.a)", "never true or false", "len(args.a)"),
        ('args.a == "x" or "y"', "never true or false", '"y"'),
        ('now > duration("1 day")', "has no value", 'duration("1 day")'),
        ("matches(args.a, args.b)", "fixed text", "matches(args.a, args.b)"),
        ('matches(args.a, "(?=x)")', "Bad regex", '"(?=x)"'),
        ("(args.a > 1) & (args.b > 1)", "Write `and`", "(args.a > 1) & (args.b > 1)"),
        ("args.a is 1", "only goes with null", "args.a is 1"),
        ("now.hour > 9", "no fields", "now.hour"),
        ("any(args > 1 for args in args.l)", "is taken", "args"),
        ("args.a > 1 && args.b", "Write `and`", "&"),
        ("args.a = 1", "write ==", "="),
        ("args.from == 1", 'args["from"]', "f"),
        ("args.a > 1  # so\nand args.b", "no comments", "#"),
    ],
)
def test_a_fault_is_underlined(text, cause, marked):
    with pytest.raises(PolicyError) as error:
        program_of(text, is_condition=True)
    message, line, marks = str(error.value).splitlines()
    assert cause in message
    assert line[marks.index("^") : len(marks)] == marked


@pytest.mark.parametrize(
    "text",
    ["-" * 60 + "1", "(" * 5000, "1+" * 40_000 + "1", "not " * 20_000 + "true", "1" * 200_000, "\0", '"\ud800"'],
    ids=range(7),
)  # fmt: skip
def test_text_past_a_limit_is_an_error(text):
    with pytest.raises(PolicyError):
        program_of(text)


def test_a_long_chain_of_lets_is_an_error():
    with pytest.raises(PolicyError, match="written out"):
        program_of("x999", {"x0": "args.a", **{f"x{n + 1}": f"x{n}.a" for n in range(999)}})


def test_a_predicate_must_take_its_arguments():
    with pytest.raises(PolicyError, match="missing a required argument"):
        program_of("frozen(args.region)", predicates={"frozen": lambda tool, arguments: True})
