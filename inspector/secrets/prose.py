"""Finds the secrets that a text gives in a sentence, in XML or in a table.

Each finder yields the secret's name and the span of its value. Such text also speaks *about* secrets, as in
“Your password is too short”, so a value in a sentence or a table counts only if it is no ordinary word.
"""

import re
from collections.abc import Iterator
from typing import TypeAlias

from inspector.secrets.judging import PASSWORD, surely_names_a_secret
from inspector.secrets.marks import ANY_MARK

Named: TypeAlias = tuple[str, int, int]

_LONGEST_SUBJECT = 80
_VALUE = r""":? +\**(?:["“'`](?P<quoted>[^"”'`\n]{4,200})["”'`]|(?P<bare>[^\s"“'`<]{4,2000}))"""
_STATEMENT = re.compile(
    rf" (?:(?:is |was |has been )?(?:set|reset|changed) to|is now|is|was|ist|lautet|es|est|é){_VALUE}"
)
# “Sign in with the password Tr0ub4dor” has no verb before its value.
_APPOSITION = re.compile(rf"(?i:\b(?P<name>{PASSWORD.pattern})){_VALUE}")
_OWNER = re.compile(r" (?:for|of|für|de|para|pour) (?!passe)\S+(?: \S+){0,2}$")
_ORDINARY = re.compile(
    r"\(?[^\W\d_][^\W\dA-Z_]*(?:[-_/’' ][^\W\d_][^\W\dA-Z_]*)*|[A-Z_ ]+|[\W_]*|\d{4}-\d\d-\d\d.*|\w+://.*"
    r"|\(?\d{1,3}(?:[-+ ][\w -]*)?"
)
_PASSPHRASE = re.compile(r"[^\W\d_]{3,}(?:-[^\W\d_]{3,}){3,}")
# A number that is followed by a unit measures the secret.
_MEASURE = re.compile(r"\d+ (?:char|digit|byte|bit|second|minute|hour|day)(?:acter)?s\b")
_ELEMENT = re.compile(
    r"<(?:[\w.-]{1,40}:)?(?P<tag>[\w.-]{1,60})(?P<attributes>\s[^<>]{0,300})?>"
    r"(?:\s*+(?:<!\[CDATA\[)?(?P<content>[^<>]{1,8192}?)(?:\]\]>)?\s{0,80}"
    r"</(?:[\w.-]{1,40}:)?(?P=tag)\b)?"
)
_NAME_ATTRIBUTE = re.compile(r"""\b(?:name|key)=["']([\w.-]{1,60})["']""")
_VALUE_ATTRIBUTE = re.compile(r"""\bvalue=(["'])(.+?)\1""")
_COLUMN_SEPARATORS = "|│\t,"
_QUOTED = re.compile('"[^"]*"')
_PADDING = " \r*`\"'"
_LONGEST_HEADING = 30


def told_in(text: str) -> Iterator[Named]:
    for name, start, end in (*_in_sentences(text), *_in_xml(text), *_in_tables(text)):
        if not ANY_MARK.search(text, start, end + 1):
            yield name, start, end


def _in_sentences(text: str) -> Iterator[Named]:
    for found in (*_STATEMENT.finditer(text), *_APPOSITION.finditer(text)):
        start = found.start("quoted" if found["quoted"] else "bare")
        value = found["quoted"] or found["bare"].rstrip(".,;:?)*")
        if _is_ordinary(value.rstrip("!")) or len(value) < 4 or _MEASURE.match(text, start):
            continue
        before = text[max(found.start() - _LONGEST_SUBJECT, 0) : found.start()].rpartition("\n")[2]
        subject = [found["name"]] if found.re is _APPOSITION else _OWNER.sub("", before).split()[-3:]
        if subject and surely_names_a_secret(" ".join(subject).strip("*")):
            yield subject[-1].strip("*").lower(), start, start + len(value)


def _is_ordinary(value: str) -> bool:
    return bool(_ORDINARY.fullmatch(value)) and not _PASSPHRASE.fullmatch(value)


def _in_xml(text: str) -> Iterator[Named]:
    """Reads `<password>…</password>`, and `<property name="password" value="…"/>` and its like."""
    for found in _ELEMENT.finditer(text):
        attribute = _NAME_ATTRIBUTE.search(found["attributes"] or "")
        names = (found["tag"], attribute[1] if attribute else "")
        if not (name := next(filter(surely_names_a_secret, names), "")):
            continue
        if found["attributes"] and (value := _VALUE_ATTRIBUTE.search(text, *found.span("attributes"))):
            yield name, *value.span(2)
        elif found["content"] and found["content"].lower() not in ("true", "false", names[1].lower()):
            yield name, *found.span("content")


def _in_tables(text: str) -> Iterator[Named]:
    """A name may head a column, or stand in the first of a row's two cells."""
    for separator in (separator for separator in _COLUMN_SEPARATORS if separator in text):
        headings: list[str] = []
        line_start = 0
        for line in text.split("\n"):
            cells = _cells(line, separator)
            if len(cells) > 1 and len(cells) != len(headings):
                headings = list(map(_secret_heading, cells))
                yield from _in_row(cells, _beside(cells), line_start)
            elif len(cells) > 1:
                yield from _in_row(cells, headings if any(headings) else _beside(cells), line_start)
            elif not line.strip() or any(map(str.isalnum, line)):
                # A rule such as +----+ does not end a table.
                headings = []
            line_start += len(line) + 1


def _cells(line: str, separator: str) -> list[str]:
    """Splits a row into cells. A separator inside double quotes splits nothing, and is blanked."""
    if '"' in line:
        line = _QUOTED.sub(lambda quoted: quoted[0].replace(separator, "\0"), line)
    return line.split(separator)


def _secret_heading(cell: str) -> str:
    name = cell.strip(_PADDING + ":")
    is_short = len(name) <= _LONGEST_HEADING and name.count(" ") < 3
    return name if is_short and surely_names_a_secret(name) else ""


def _beside(cells: list[str]) -> list[str]:
    """For a row of two cells, gives the second cell the first as its heading."""
    filled = [at for at, cell in enumerate(cells) if cell.strip()]
    return [""] * filled[1] + [_secret_heading(cells[filled[0]])] if len(filled) == 2 else []


def _in_row(cells: list[str], headings: list[str], start: int) -> Iterator[Named]:
    for cell, heading in zip(cells, headings, strict=False):
        value = cell.strip(_PADDING)
        if heading and len(value) >= 4 and " " not in value and not _is_ordinary(value):
            at = start + cell.index(value)
            yield heading, at, at + len(value)
        start += len(cell) + 1
