"""Expand a word as bash does once the values of its parts are in, leaving holes for what is not known."""

import posixpath
import re
from collections.abc import Mapping
from glob import escape
from typing import NamedTuple

from agentltl_guard.shell.braces import MAX_EXPANDED, TOO_MANY_WORDS, expand_braces
from agentltl_guard.shell.nodes import MAX_LENGTH, Composite, Expansion, TooLarge
from agentltl_guard.shell.places import Place
from agentltl_guard.shell.shapes import ANY, glob_shape, has_holes
from agentltl_guard.shell.values import MAX_LISTED, Pattern, Printed, Value, is_many, known_part, one_of, shapes_of
from agentltl_guard.shell.words import FIRST_PART, needs_expanding

_HOME_PART = FIRST_PART - 1
_BREAK = "\0"  # where a word splits
_is_single_word = re.compile(r"[^\s*?\[]+").fullmatch


class Setting(NamedTuple):
    """What an expansion depends on besides the word."""

    variables: Mapping[str, Value]
    place: Place | None  # where globs are matched against the disk, if they can be
    splits_anywhere: bool  # `IFS` has been set
    whole: bool  # one value, with no braces, splitting or globs, as in an assignment


def expand(word: Composite, parts: list[Value], setting: Setting) -> list[Value]:
    """`parts` are the values of the word's parts."""
    shapes = [shapes_of(part) for part in parts]
    varying = [at for at, part in enumerate(parts) if len(shapes[at]) > 1 or (is_many(part) and shapes[at] != (ANY,))]
    pieces = [ANY if at in varying else each[0] for at, each in enumerate(shapes)]
    if len(varying) != 1:
        return _expand_pieces(word, pieces, setting)
    # One part is any of several texts, so the word is any of their expansions.
    [at] = varying
    is_alone = len(word.template) == len(parts) and not any(pieces[:at] + pieces[at + 1 :])
    if is_alone and not setting.splits_anywhere and all(map(_is_single_word, shapes[at])):
        return [one_of(word.text, shapes[at], many=is_many(parts[at]))]
    if len(shapes[at]) > 4 * MAX_LISTED:
        return _expand_pieces(word, pieces, setting)
    outcomes = [_expand_pieces(word, [*pieces[:at], shape, *pieces[at + 1 :]], setting) for shape in shapes[at]]
    values = [value for outcome in outcomes for value in outcome]
    if not values or any(isinstance(value, Pattern) and value.splits for value in values):
        return _expand_pieces(word, pieces, setting)
    many = is_many(parts[at]) or any(map(is_many, values)) or any(len(outcome) != 1 for outcome in outcomes)
    return [one_of(word.text, (shape for value in values for shape in shapes_of(value)), many=many)]


def _expand_pieces(word: Composite, shapes: list[str], setting: Setting) -> list[Value]:
    length = sum(map(len, shapes))
    if length > MAX_LENGTH:
        raise TooLarge(f"a word is longer than {MAX_LENGTH:,} characters")
    pieces = dict(enumerate(shapes, FIRST_PART))
    unquoted = {} if setting.whole else _unquoted_pieces(word, pieces, setting)
    if not unquoted and not needs_expanding(word.template):
        return [_value(word, word.template.translate(pieces))]
    if setting.whole:
        return [_value(word, _with_home(word.template, pieces, setting).translate(pieces))]
    splits = any(ANY in piece for piece in unquoted.values())
    values: list[Value] = []
    for number, template in enumerate(expand_braces(word.template)):
        fields = _with_home(template, pieces, setting).translate(unquoted).split(_BREAK)
        for field in filter(None, fields):
            values += _globbed(word, field, pieces, setting, splits)
        if number >= MAX_EXPANDED or len(fields) > MAX_EXPANDED or number * length > 10 * MAX_LENGTH:
            raise TooLarge(TOO_MANY_WORDS)
    return values


def _value(word: Composite, shape: str, *, many: bool = False, splits: bool = False) -> Value:
    return Pattern(word.text, shape, many=many, splits=splits) if has_holes(shape) else shape


def _unquoted_pieces(word: Composite, pieces: dict[int, str], setting: Setting) -> dict[int, str]:
    """The values that are split and globbed in their turn."""
    keys = [key for key, part in enumerate(word.parts, FIRST_PART) if isinstance(part, Expansion) and not part.quoted]
    return {key: ANY if setting.splits_anywhere else re.sub(r"[ \t\n]+", _BREAK, pieces[key]) for key in keys}


def _with_home(template: str, pieces: dict[int, str], setting: Setting) -> str:
    """A leading `~` becomes one more piece."""
    tilde = re.match(r"(?a)~[\w.+-]*(?=/|$)", template)
    if tilde is None:
        return template
    if tilde[0] in ("~", "~+"):
        home = setting.variables.get("HOME" if tilde[0] == "~" else "PWD", ANY)
    else:
        home = ANY if tilde[0][1] in "+-0123456789" else posixpath.expanduser(tilde[0])
    pieces[_HOME_PART] = known_part(home)
    return chr(_HOME_PART) + template[tilde.end() :]


def _globbed(word: Composite, field: str, pieces: dict[int, str], setting: Setting, splits: bool) -> list[Value]:
    shaped = glob_shape(field)
    if shaped == field:
        return [_value(word, field.translate(pieces), splits=splits)]
    glob = field.translate({key: escape(piece) for key, piece in pieces.items()})
    names = _names_on_disk(glob, setting.place)
    if names is None:
        return [_value(word, shaped.translate(pieces), many=True, splits=splits)]
    if not names:
        return [field.translate(pieces)]
    if "**" in glob:  # shells differ on how deep it goes
        return Printed(names, exact=False).words(word.text)
    is_selective = posixpath.basename(glob) != "*"
    return [*names] if is_selective and len(names) <= MAX_LISTED else Printed(names).words(word.text)


def _names_on_disk(glob: str, place: Place | None) -> list[str] | None:
    shells_differ = any(syntax in glob for syntax in ("[^", "[:"))
    if place is None or place.disk is None or shells_differ or has_holes(glob):
        return None
    folder = "/" if glob.startswith("/") else place.folder
    return None if folder is None else place.disk.expand(glob, folder)
