"""From an expression's tree to a program. Whatever is not listed here is an error, so it cannot reach into Python."""

import ast
import glob
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from decimal import Decimal
from hashlib import blake2b
from typing import Any, NamedTuple

from agentltl_guard.errors import PolicyError, did_you_mean
from agentltl_guard.expressions import evaluators
from agentltl_guard.expressions.access import ValueSet, item
from agentltl_guard.expressions.environment import Environment
from agentltl_guard.expressions.functions import FUNCTIONS, METHODS, Function, as_set
from agentltl_guard.expressions.operators import ARITHMETIC, COMPARISONS, add, as_number, subtract, truth
from agentltl_guard.expressions.program import (
    EVENT_NAMES,
    LITERALS,
    Evaluator,
    Names,
    Part,
    Program,
    Remembered,
    within_limits,
)
from agentltl_guard.expressions.reads import fields_read
from agentltl_guard.expressions.syntax import Expression, called_function, constant_field, names_a_path
from agentltl_guard.unknown import Unknown
from agentltl_guard.values.judges import globbed, one_of, one_of_paths, searched
from agentltl_guard.values.patterns import check_globs

MAX_DEPTH = 100  # with each `let` written out
ITEM = "item"

_SPECIAL_FORMS = {"known": "known(args.cc)", "matches": 'matches(args.id, "^A")', "glob": 'glob(args.path, "src/*")'}
RESERVED = frozenset([*EVENT_NAMES, *LITERALS])
BUILT_IN_FUNCTIONS = frozenset([*FUNCTIONS, *_SPECIAL_FORMS])
_GIVE_NO_TRUTH = FUNCTIONS.keys() - {"any", "all"}

Comprehension = ast.GeneratorExp | ast.ListComp | ast.SetComp | ast.DictComp


def compile_expression(
    expression: Expression, names: Names, *, is_condition: bool = False, has_item: bool = False
) -> Program:
    """`has_item`: it is evaluated for each element of a list, which `env.variables["item"]` holds."""
    compiler = _Compiler(expression, names)
    if has_item:
        compiler.variables[ITEM] = _Variable(ITEM, frozenset([ITEM]))
    program = compiler.program
    program.run = (compiler.condition if is_condition else compiler.value)(expression.tree)
    program.reads = fields_read(program)
    meaning = [expression.text, *(let.fingerprint for let in program.lets.values())]
    program.fingerprint = blake2b(ascii(meaning).encode(), digest_size=8).hexdigest()
    return program


class _Variable(NamedTuple):
    slot: object
    sources: frozenset[str]


class _Compiler:
    def __init__(self, expression: Expression, names: Names) -> None:
        self.names = names
        self.program = Program(expression)
        self.error = expression.error
        self.text_of = expression.text_of
        self.variables: dict[str, _Variable] = {}
        self.constants: dict[ast.AST, Any] = {}
        self._sources: list[set[str]] = [set()]  # of each node that is being compiled, outermost first

    def value(self, node: ast.expr) -> Evaluator:
        evaluate = self._part(node)
        if self._is_table(node):
            name = self.text_of(node)
            raise self.error(node, f"`{name}` has a key: write {name}[...], `... in {name}` or {name}.values().")
        if self._is_texts(node):
            raise self.error(node, f"Remembered text can only be searched: write `... in {self.text_of(node)}`.")
        return evaluate

    def condition(self, node: ast.expr) -> Evaluator:
        evaluate = self.value(node)
        is_call = called_function(node) in _GIVE_NO_TRUTH
        is_constant = node in self.constants and truth(self.constants[node]) is None
        if is_call or is_constant or isinstance(node, ast.BinOp | ast.List | ast.Dict | Comprehension):
            hint = "Compare it with something. For a default, write `x if known(x) else 0`."
            raise self.error(node, f"This is never true or false. {hint}")
        return evaluate

    def collection(self, node: ast.expr) -> Evaluator:
        """A value that is run through, which a remembered table may be."""
        if not self._is_table(node):
            return self.value(node)
        self.program.walks.add(self.text_of(node))
        return self._part(node)

    def _part(self, node: ast.expr) -> Evaluator:
        """A part that reads nothing is worked out here, once."""
        build = getattr(self, f"_build_{type(node).__name__.lower()}", None)
        if build is None:
            raise self.error(node, "An expression cannot do this. It reads data, compares and calculates.")
        self.program.depth = max(self.program.depth, len(self._sources))
        self._sources.append(set())
        evaluate: Evaluator = build(node)
        sources = frozenset(self._sources.pop())
        self._sources[-1] |= sources
        if not sources:
            value = self.constants[node] = within_limits(evaluate, Environment("", {}))
            if value is None and not _is_null(node):
                raise self.error(node, 'This has no value. Check its types, and forms such as "24h" and "2024-05-15".')
            evaluate = evaluators.constant(value)
        self.program.parts[node] = Part(evaluate, sources)
        return evaluate

    def _remembered(self, node: ast.expr) -> Remembered | None:
        is_free = isinstance(node, ast.Name) and node.id not in self.variables
        return self.names.remembered.get(self.text_of(node)) if is_free else None

    def _is_table(self, node: ast.expr) -> bool:
        remembered = self._remembered(node)
        return bool(remembered and remembered.is_keyed)

    def _is_texts(self, node: ast.expr) -> bool:
        is_indexed = isinstance(node, ast.Subscript)
        remembered = self._remembered(node.value if isinstance(node, ast.Subscript) else node)
        return bool(remembered and remembered.is_text and remembered.is_keyed == is_indexed)

    # Literals and names

    def _build_constant(self, node: ast.Constant) -> Evaluator:
        value: Any = node.value
        if isinstance(value, float):
            value = Decimal(self.text_of(node))  # as written, not as the nearest float
        if type(value) in (int, Decimal):
            value = as_number(value)
        elif not isinstance(value, str | bool | None):
            raise self.error(node, "A literal is text, a number, true, false or null.")
        return evaluators.constant(value)

    def _build_name(self, node: ast.Name) -> Evaluator:
        name = node.id
        if name in self.variables:
            self._sources[-1] |= self.variables[name].sources
            return evaluators.variable(self.variables[name].slot)
        if name in LITERALS:
            return evaluators.constant(LITERALS[name])
        if name in self.names.lets:
            return self._let(node, self.names.lets[name])
        if name not in EVENT_NAMES and name not in self.names.remembered:
            known = [*self.variables, *self.names.lets, *self.names.remembered, *EVENT_NAMES, *LITERALS]
            hint = did_you_mean(name, known) or f' An argument is args.{name}, and text is "{name}".'
            raise self.error(node, f"There is no name {name!r}.{hint}")
        if name in self.names.remembered:
            self.program.memories.add(name)
        if self._is_table(node):
            self.program.tables.add(name)
        self._sources[-1].add(name)
        return evaluators.EVENT.get(name) or evaluators.memory(name)

    def _let(self, node: ast.Name, let: Program) -> Evaluator:
        self.program.lets[node] = let
        self.program.walks |= let.walks
        self.program.depth = max(self.program.depth, len(self._sources) + let.depth)
        if self.program.depth > MAX_DEPTH:
            raise self.error(node, f"With each `let` written out, this is nested more than {MAX_DEPTH} levels deep.")
        self._sources[-1] |= let.sources
        return evaluators.once(let.run, len(let.parts))

    def _build_list(self, node: ast.List | ast.Tuple | ast.Set) -> Evaluator:
        return evaluators.listed([self.value(element) for element in node.elts])

    _build_tuple = _build_list

    def _build_set(self, node: ast.Set) -> Evaluator:
        return evaluators.applied(as_set, [self._build_list(node)])

    def _build_dict(self, node: ast.Dict) -> Evaluator:
        keys = [self.value(key) for key in node.keys if key is not None]
        if len(keys) < len(node.keys):
            raise self.error(node, "An expression cannot unpack a mapping with **.")
        return evaluators.mapping(keys, [self.value(value) for value in node.values])

    # Fields and elements

    def _build_attribute(self, node: ast.Attribute) -> Evaluator:
        if node.attr.startswith("__"):
            raise self.error(node, f'An expression reads data, not Python. For a field, write ["{node.attr}"].')
        self._check_has_parts(node)
        return self._field(node, node.attr)

    def _check_has_parts(self, node: ast.Attribute | ast.Subscript) -> None:
        remembered = self._remembered(node.value)
        if remembered and remembered.is_total and not remembered.is_keyed:
            raise self.error(node, f"`{self.text_of(node.value)}` is one number. To keep several, give it a `key`.")

    def _build_subscript(self, node: ast.Subscript) -> Evaluator:
        if self._is_table(node.value):
            self._part(node.value)
            return evaluators.row(self.text_of(node.value), self._as_key_of(node.value, self.value(node.slice)))
        self._check_has_parts(node)
        name = constant_field(node)
        if name is not None:
            return self._field(node, name)
        return evaluators.applied(item, [self.value(node.value), self.value(node.slice)])

    def _as_key_of(self, table: ast.expr, key: Evaluator) -> Evaluator:
        remembered = self._remembered(table)
        return evaluators.as_path(self.names.paths, key) if remembered and remembered.has_path_keys else key

    def _is_path(self, node: ast.expr) -> bool:
        return names_a_path(node, self.names.paths)

    def _field(self, node: ast.Attribute | ast.Subscript, name: str) -> Evaluator:
        record = self.value(node.value)
        root = node.value.id if isinstance(node.value, ast.Name) else ""
        if root == "context" and name not in self.names.context:
            hint = did_you_mean(name, self.names.context) or f" Declare it in the policy: `context: [{name}]`."
            raise self.error(node, f"The context has no {name!r}.{hint}")
        if root in ("tool", "now"):
            raise self.error(node, f"`{root}` has no fields: it is {'text' if root == 'tool' else 'in seconds'}.")
        return evaluators.argument(name) if root in ("args", "data") else evaluators.named_field(record, name)

    # Operators

    def _build_boolop(self, node: ast.BoolOp) -> Evaluator:
        return evaluators.connective(isinstance(node.op, ast.Or), [self.condition(each) for each in node.values])

    def _build_unaryop(self, node: ast.UnaryOp) -> Evaluator:
        if isinstance(node.op, ast.Not):
            return evaluators.negation(self.condition(node.operand))
        if isinstance(node.op, ast.Invert):
            raise self.error(node, "Write `not`.")
        sign = subtract if isinstance(node.op, ast.USub) else add
        return evaluators.applied(sign, [evaluators.constant(0), self.value(node.operand)])

    def _build_binop(self, node: ast.BinOp) -> Evaluator:
        operation = ARITHMETIC.get(type(node.op).__name__)
        if operation is None:
            raise self.error(node, "The operators on numbers are + - * / // % and **.")
        is_on_sets = isinstance(node.op, ast.BitAnd | ast.BitOr)
        if is_on_sets and any(isinstance(side, ast.Compare | ast.Constant) for side in (node.left, node.right)):
            raise self.error(node, "& and | are for sets. Write `and` and `or`.")
        return evaluators.applied(operation, [self.value(node.left), self.value(node.right)])

    def _build_ifexp(self, node: ast.IfExp) -> Evaluator:
        return evaluators.conditional(self.condition(node.test), self.value(node.body), self.value(node.orelse))

    def _build_compare(self, node: ast.Compare) -> Evaluator:
        symbols = [type(op).__name__ for op in node.ops]
        operands = [self.value(node.left)]
        for symbol, operand in zip(symbols, node.comparators, strict=True):
            operands.append(self._part(operand) if symbol in ("In", "NotIn") else self.value(operand))
        if len(symbols) == 1 and (special := self._against_literals(node, symbols[0])):
            return special
        if not COMPARISONS.keys() >= set(symbols):
            raise self.error(node, "Write == or != here. `is` only goes with null.")
        comparisons = [COMPARISONS[symbol] for symbol in symbols]
        if len(comparisons) > 1:
            return evaluators.compared(comparisons, operands)
        left, right = node.left, node.comparators[0]
        if symbols[0] in ("Eq", "NotEq") and (self._is_path(left) or self._is_path(right)):
            operands = [evaluators.as_path(self.names.paths, operand) for operand in operands]
        return evaluators.applied(comparisons[0], [self._as_key_of(right, operands[0]), operands[1]])

    def _against_literals(self, node: ast.Compare, symbol: str) -> Evaluator | None:
        """`x == "a"`, `x in ["a", "b"]` and `x == null`, or their negations."""
        subject, literal = node.left, node.comparators[0]
        if subject in self.constants and symbol not in ("In", "NotIn"):
            subject, literal = literal, subject
        if literal not in self.constants:
            return None
        operand, expected = self.program.parts[subject].evaluate, self.constants[literal]
        if symbol in ("In", "NotIn"):
            choices = list(expected.values()) if isinstance(expected, ValueSet) else expected
        else:
            choices = [expected] if symbol in ("Eq", "NotEq") else None
        is_null = evaluators.negation(evaluators.known(operand))
        if expected is None and symbol in ("Eq", "NotEq", "Is", "IsNot"):
            test = is_null
        elif isinstance(choices, list) and all(isinstance(choice, str | int | Decimal | Unknown) for choice in choices):
            values = [choice for choice in choices if not isinstance(choice, Unknown)]  # a null in a list is Unknown
            judge = one_of_paths(values, self.names.paths) if self._is_path(subject) else one_of(values)
            test = evaluators.among(judge, values, operand)
            if len(values) < len(choices):
                test = evaluators.connective(True, [is_null, test])
        else:
            return None
        return evaluators.negation(test) if "Not" in symbol else test

    # Calls

    def _build_call(self, node: ast.Call) -> Evaluator:
        if node.keywords:
            raise self.error(node, "Arguments are given by position, without names.")
        if isinstance(node.func, ast.Attribute):
            return self._method(node, node.func)
        name = self.text_of(node.func)
        if name in _SPECIAL_FORMS:
            return self._special_form(node, name)
        if name in ("any", "all") and len(node.args) == 1 and isinstance(node.args[0], ast.GeneratorExp | ast.ListComp):
            with self._loop(node.args[0]):
                element = self.condition(node.args[0].elt)
            return evaluators.quantified(name == "any", self.program.loops[node.args[0]], element)
        if name in FUNCTIONS:
            return self._applied(node, FUNCTIONS[name], [self.collection(each) for each in node.args])
        if name in self.names.predicates:
            return self._predicate(node, name)
        hint = did_you_mean(name, [*BUILT_IN_FUNCTIONS, *self.names.predicates])
        hint = hint or f" The functions are {', '.join(sorted(BUILT_IN_FUNCTIONS))}, and the policy's `predicates`."
        raise self.error(node.func, f"There is no function {name[:40]!r}.{hint}")

    def _method(self, node: ast.Call, method: ast.Attribute) -> Evaluator:
        subject = self.collection(method.value)
        if method.attr not in METHODS:
            hint = did_you_mean(method.attr, METHODS) or f" The methods are {', '.join(METHODS)}."
            raise self.error(method, f"There is no method {method.attr!r}.{hint}")
        operands = [subject, *map(self.value, node.args)]
        if method.attr == "startswith" and self._is_path(method.value) and (globs := self._folder_globs(node.args)):
            return evaluators.text_test(globbed(globs, self.names.paths, is_path=True), subject)
        return self._applied(node, METHODS[method.attr], operands)

    def _folder_globs(self, arguments: list[ast.expr]) -> list[str]:
        """Globs for fixed prefixes that name folders, so that `/srv/../etc` does not count as starting with `/srv/`."""
        given = self.constants.get(arguments[0]) if len(arguments) == 1 else None
        prefixes: list[Any] = given if isinstance(given, list) else [given]
        are_folders = all(isinstance(prefix, str) and "/" in prefix and prefix.strip("./~") for prefix in prefixes)
        return [f"{glob.escape(prefix)}*" for prefix in prefixes] if are_folders else []

    def _applied(self, node: ast.Call, function: Function, operands: list[Evaluator]) -> Evaluator:
        if not function.least <= len(operands) <= function.most:
            raise self.error(node, f"These arguments do not fit. Write it like {function.usage}.")
        return evaluators.applied(function.apply, operands)

    def _special_form(self, node: ast.Call, name: str) -> Evaluator:
        operands = [self.value(each) for each in node.args]
        if name == "known" and len(operands) == 1:
            return evaluators.known(operands[0])
        pattern = self.constants.get(node.args[1]) if name != "known" and len(operands) == 2 else None
        patterns: list[Any] = pattern if name == "glob" and isinstance(pattern, list) else [pattern]
        if not all(isinstance(each, str) for each in patterns):
            fixed = "" if name == "known" else " The pattern is fixed text, so that no tool or model can choose it."
            raise self.error(node, f"These arguments do not fit. Write it like {_SPECIAL_FORMS[name]}.{fixed}")
        try:
            if name == "glob":
                check_globs(patterns)
                judge = globbed(patterns, self.names.paths, is_path=self._is_path(node.args[0]))
            else:
                judge = searched(patterns[0], self.names.paths if self._is_path(node.args[0]) else None)
        except PolicyError as error:
            raise self.error(node.args[1], str(error)) from None
        return evaluators.text_test(judge, operands[0])

    def _predicate(self, node: ast.Call, name: str) -> Evaluator:
        function = self.names.predicates[name]
        if problem := _misfit(function, len(node.args)):
            raise self.error(node, f"These arguments do not fit the predicate {name!r}: {problem}.")
        self._sources[-1].add(f"{name}()")
        return evaluators.applied(evaluators.predicate(function), [self.value(each) for each in node.args])

    # Comprehensions

    def _build_listcomp(self, node: ast.ListComp | ast.GeneratorExp | ast.SetComp) -> Evaluator:
        with self._loop(node):
            element = self.value(node.elt)
        return evaluators.comprehension(self.program.loops[node], element)

    _build_generatorexp = _build_listcomp

    def _build_setcomp(self, node: ast.SetComp) -> Evaluator:
        return evaluators.applied(as_set, [self._build_listcomp(node)])

    def _build_dictcomp(self, node: ast.DictComp) -> Evaluator:
        with self._loop(node):
            pair = evaluators.listed([self.value(node.key), self.value(node.value)])
        return evaluators.applied(evaluators.as_mapping, [evaluators.comprehension(self.program.loops[node], pair)])

    @contextmanager
    def _loop(self, node: Comprehension) -> Iterator[None]:
        """Inside the block, the comprehension's variables are in scope."""
        outer = self.variables
        clauses = []
        for clause in node.generators:
            source = self.collection(clause.iter)
            bound = self._bound_by(clause)
            self.variables = {**self.variables, **bound}
            tests = [self.condition(test) for test in clause.ifs]
            condition = evaluators.connective(False, tests) if tests else None
            slots = [variable.slot for variable in bound.values()]
            clauses.append(evaluators.Clause(slots, not isinstance(clause.target, ast.Name), source, condition))
        self.program.loops[node] = evaluators.loop(clauses, sum(isinstance(each, ast.expr) for each in ast.walk(node)))
        yield
        self.variables = outer

    def _bound_by(self, clause: ast.comprehension) -> Mapping[str, _Variable]:
        targets = clause.target.elts if isinstance(clause.target, ast.Tuple) else [clause.target]
        names = [target.id for target in targets if isinstance(target, ast.Name)]
        if clause.is_async or len(set(names)) < len(targets):
            raise self.error(clause.target, "Expected a name, or several different ones, as in `for a, b in ...`.")
        for name in names:
            if name in RESERVED or name in self.names.remembered:
                raise self.error(clause.target, f"The name {name!r} is taken. Choose another.")
        # A variable changes from round to round even over a fixed list, so nothing that reads it is a constant.
        sources = self.program.parts[clause.iter].sources | {"for"}
        return {name: _Variable(object(), sources) for name in names}


def _is_null(node: ast.expr) -> bool:
    return getattr(node, "id", "") == "null" or (isinstance(node, ast.Constant) and node.value is None)


def _misfit(function: Callable[..., object], count: int) -> str:
    """Why the function cannot take so many arguments, or nothing."""
    from inspect import iscoroutinefunction, signature

    if iscoroutinefunction(function):
        return "it is async, and a rule cannot wait"
    try:
        signature(function).bind(*range(count))
    except TypeError as error:
        return str(error)
    except ValueError:  # some built-in functions have no signature
        pass
    return ""
