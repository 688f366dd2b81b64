"""What expressions come to. None is unknown."""

import dataclasses
from decimal import Decimal

import pytest

from agentltl_guard.expressions import Interval, Names, Template, explain
from agentltl_guard.expressions.reads import fields_read
from agentltl_guard.expressions.search import folded, occurs, words
from agentltl_guard.unknown import Unknown
from agentltl_guard.values import PartlyKnownArguments
from tests.expressions.evaluating import environment, program_of, value_of

ARGS = {
    "n": 5, "price": 0.1, "numeral": "300", "padded": "5.0", "word": "lots", "flag": True, "spelt": "false",
    "null": None, "items": [{"id": "a", "n": 1}, {"id": "b", "n": 2}], "names": ["x", "y", "x"], "empty": [],
    "by_id": {"7": "seven"}, "by_number": {7: "seven"}, "json": '{"amount": 5.5}', "broken": "{'amount': 5}",
    "json_list": '["a", "b"]', "shell": Unknown("$x"), "nan": float("nan"), "day": "2024-05-14",
}  # fmt: skip


@pytest.mark.parametrize(
    "text, expected",
    [
        ("args.price + 0.2 == 0.3", True), ("args.n / 2", Decimal("2.5")), ("-args.n // 2", -3), ("-args.n % 3", 1),
        ("args.n ** 2", 25), ("round(args.price * 26.75, 2)", Decimal("2.68")), ("abs(-args.n)", 5),
        ("args.n / 0", None), ("args.n % 0", None), ("args.n ** 1000000000", None), ("args.nan > 1", None),
        ("args.numeral + 1", 301), ("args.numeral == 300", True), ('args.numeral < "1000"', True),
        ("args.padded == 5", None), ("args.padded == args.n", None), ('args.padded == "5"', False),
        ("args.word > 1", None), ("args.word == 1", None), ('args.word <= "100"', None), ('args.n == "all"', False),
        ('args.day < "2024-05-15"', True), ('args.word + "!"', "lots!"), ("args.word * 2", None),
        ("args.flag == 1", None), ("args.flag + 1", None), ("not args.spelt", True), ("not args.n", None),
        ("args.gone > 1 or args.flag", True), ("args.gone > 1 and not args.flag", False),
        ("args.gone > 1 or not args.flag", None), ("1 if args.gone else 2", None), ("1 < args.n < 3", False),
        ("args.gone == args.null", None), ("[args.gone] == [args.null]", None), ("args.null == null", True),
        ("args.n is not None", True), ("known(args.null)", False), ("known(args.n / 0)", False),
        ("known(args.shell)", None), ("known(time(args.shell))", None), ("args.shell == null", None),
        ("args.items[-1].id", "b"), ("args.items[2]", None), ("args.items.id", None), ("args.n.field", None),
        ("args.by_id[7]", "seven"), ('args.by_number["7"]', "seven"), ("args.n + 2 in args.by_number", True),
        ("args.json.amount", Decimal("5.5")), ("known(args.broken.amount)", None), ('"amount" in args.json', True),
        ("len(args.json_list) <= 20", True), ("len(args.json_list) <= 2", None), ("len(args.word)", 4),
        ("sum(i.n for i in args.items)", 3), ("sum(i.n > 1 for i in args.items)", 1), ("sum(args.empty)", 0),
        ("sum(i.gone for i in args.items)", None), ("max(args.empty)", None), ("min(args.n, 2)", 2),
        ("any(i.n > 1 or i.gone for i in args.items)", True), ("all(i.n > 1 and i.gone for i in args.items)", False),
        ("all(i.n > 1 or i.gone for i in args.items)", None), ("all(x > 1 for x in args.gone)", None),
        ("all(i.n > 0 for i in args.items if i.gone)", True), ("any(i.n > 0 for i in args.items if i.gone)", None),
        ("len([i for i in args.items if i.gone])", None), ("all(x > 1 for x in args.empty)", True),
        ("len(set(args.names))", 2), ('set(args.names) <= {"x", "y", "z"}', True),
        ('set(args.names) == {"y", "x"}', True),
        ('len(set(args.names) - {"x"})', 1), ("{i.id: i.n for i in args.items}.b", 2),
        ("[k + v for k, v in args.by_id.items()]", ["7seven"]),
        ("[b.n for a, b in zip(args.names, args.items)]", [1, 2]),
        ('"z" in [args.gone, "y"]', None), ('"y" in [args.gone, "y"]', True), ('args.gone not in ["a"]', None),
        ('args.names in ["x"]', None), ('args.word.startswith(("a", "lo"))', True), ('args.names.endswith("x")', None),
        ('matches(args.numeral, "^\\d+$")', True), ('glob(args.word, ["a*", "l*"])', True),
        ('glob(args.gone, "*")', None),
        ('now - time(args.day) == duration("1d15h")', True), ("time(args.word)", None),
        ('time("2024-05-15T17:00:00+02:00") == now', True), ('tool + context.user', "payann"),
    ],
)  # fmt: skip
def test_the_value(text, expected):
    value = value_of(text, **ARGS)
    assert value == expected and isinstance(value, bool) == isinstance(expected, bool)


@pytest.mark.parametrize(
    "text, expected",
    [
        ("spent + 200 <= 500", True), ("spent + 201 <= 500", None), ("spent + 401 <= 500", False),
        ("500 - spent >= 200", True), ("spent == 100", None), ("spent != 400", True), ("spent * -1 < -99", True),
        ("min(spent, 100) == 100", True), ("1 / (spent - 200) < 9", None), ("abs(spent - 200) <= 100", True),
        ("spent in [100, 300]", None), ("spent % 2 == 0", None),
    ],
)  # fmt: skip
def test_a_comparison_with_an_open_total_must_hold_throughout(text, expected):
    assert program_of(text).holds(environment(spent=Interval(100, 300))) is expected


def test_an_object_that_is_not_data_is_never_touched():
    class Account:
        @property
        def balance(self):
            raise AssertionError("it was read")

    @dataclasses.dataclass
    class Record:
        _secret: int = 1

        def method(self): ...

    assert value_of("known(args.a.balance)", a=Account()) is None
    assert value_of("args.r.method", r=Record()) is None
    assert value_of('args.r["__class__"]', r=Record()) is None


def test_arguments_that_are_known_in_part():
    env = environment(PartlyKnownArguments(a=1))
    verdicts = [program_of(text).holds(env) for text in ("args.a == 1", "known(args.b)", '"b" in args')]
    assert verdicts == [True, None, None]


def test_a_predicate_gets_copies_and_may_raise():
    def clear(record):
        record.clear()
        return True

    orders = {"A": {"total": 1}}
    predicates = {"clear": clear, "fail": lambda value: 1 / 0}
    assert program_of('clear(order["A"])', predicates=predicates).holds(environment(order=orders)) is True
    assert orders == {"A": {"total": 1}}
    assert program_of("fail(1)", predicates=predicates).holds(environment()) is None


@pytest.mark.parametrize(
    "text, lets",
    [
        ("any(a == b + c + 1 for a in args.l for b in args.l for c in args.l)", {}),
        ("len(x29) > 0", {"x0": "args.l", **{f"x{n + 1}": f"x{n} + x{n}" for n in range(29)}}),
        ("x29 == args.l", {"x0": "args.l", **{f"x{n + 1}": f"[x{n}, x{n}]" for n in range(29)}}),
        ("len(x29) > 0", {"x0": "tool", **{f"x{n + 1}": f"x{n} + x{n}" for n in range(29)}}),
        ("x29 > 0", {"x0": "len(args.l)", **{f"x{n + 1}": f"x{n} * x{n}" for n in range(29)}}),
    ],
)
def test_past_a_limit_the_value_is_unknown(text, lets):
    assert program_of(text, lets).holds(environment({"l": [0] * 1000})) is None


@pytest.mark.parametrize(
    "needle, text, found",
    [
        ("bob@x.com", "Mail Bob@X.com.", True), ("bob@x.com", "<bob@x.com>, ann", True), ("bob", "'bob' or", True),
        ("bob@x.com", "jimbob@x.com", False), ("bob@x.com", "jim.bob@x.com", False), ("x.com", "bob@x.com", False),
        ("bob@x.com", "bob@x.com.evil.org", False), ("bob@x.com", "bob@x.com-evil.org", False),
        ("brien@x.com", "o'brien@x.com", False), ("bob@x.com", "jimbob@x.com bob@x.com", True),
        ("ann lee", "for Ann Lee's trip", True), ("100", "pay $100.", True), ("100", "100.50", False),
        ("100", "100,000", False), ("500", "1,500", False), ("2", "1,2,3", True), ("", "a", False),
        ("café", "CAFE\u0301", True), ("a@x.com", "请发给a@x.com吧", True), ("mia", "mia_li_3668", False),
    ],
)  # fmt: skip
def test_text_is_found_only_as_a_whole(needle, text, found):
    assert occurs(folded(needle), folded(text)) == found
    assert not found or words(folded(needle)) <= words(folded(text))


@pytest.mark.parametrize(
    "text, paths",
    [
        ("order[args.id].total > 1", {"order.*.total", "args.id"}),
        ("all(i.n > 0 for i in mine.items)", {"order.*.items.*.n", "args.id"}),
        ("any(o.a for o in [o for o in order.values() if o.b])", {"order.*.a", "order.*.b"}),
        ("all(x.a == y.b for x, y in zip(args.xs, args.ys))", {"args.xs.*.a", "args.ys.*.b"}),
        ("len(mine.items) > 0 and args.id in order", {"order.*.items.*", "args.id"}),
    ],
)
def test_the_fields_that_are_read(text, paths):
    reads = fields_read(program_of(text, {"mine": "order[args.id]"}))
    assert {".".join([name, *path]) for name, fields in reads.items() for path in fields.paths()} == paths


def findings_of(text, **args):
    env = environment(args, order={"A": {"total": 55, "user": "bob"}})
    return explain(program_of(text, {"o": "order[args.id]", "fits": "args.n <= o.total"}), env)


def test_the_part_that_failed_comes_with_its_values():
    [finding] = findings_of("args.n > 0 and fits and false", id="A", n=80)
    assert (finding.text, finding.operators) == ("args.n <= o.total", ("LtE",))
    assert [operand.value for operand in finding.operands] == [80, 55]


def test_alternatives_elements_and_the_context_are_told_apart():
    owner, element = findings_of("o.user == context.user or all(x < 3 for x in args.l)", id="A", l=[1, 7, 9])
    assert owner.is_alternative and "context" in owner.operands[1].sources
    assert element.operands[0].value == 7


def test_a_missing_record_is_named_with_its_key():
    for text in ("fits", "sum(order[i].total for i in args.ids) > 0"):
        [gap] = findings_of(text, id="B", ids=["A", "B"], n=1)[0].gaps
        assert (gap.memory, gap.key.value) == ("order", "B")


def test_a_message_shows_values_on_one_short_line():
    template = Template('{{{args.n * 1.50}}} of {args.l} for {args["who"]}: {args.gone}', Names())
    text = template.render(environment({"n": 2, "l": ["a", 1.0], "who": "x\n" + "y" * 500}))
    assert text == "{3} of a, 1 for x\\n" + "y" * 198 + "…: (unknown)"
