r"""Compiles a schema's patterns, which are written for JavaScript (zod), Rust or Python (pydantic).

Where those differ, it takes what an author is likely to mean: `\w` is a letter of any script, `\d` is 0 to 9,
and `$` allows no line break after it.
"""

from __future__ import annotations

import re
import sys
import unicodedata
from collections import deque
from functools import cache
from itertools import chain, groupby

_ESCAPE = (
    r"\\(?:[pPuxN]\{[^}]{0,99}\}|[pPc][A-Za-z]|u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w"
    r"|U\w{8}|u\w{4}|x\w\w|k<\w+>|0[0-7]{0,2}|.)"
)
_MEMBER = rf"\[:\w+:\]|{_ESCAPE}|[^]\\]"
# A leading ] is a member if another closes the class, as in Python. Otherwise [] is empty, as in JavaScript.
_CLASS = r"\[\^?(?:\](?=[^][]*\]))?(?:\[:\w+:\]|\\.|(?!\[:\w+:\])[^]\\])*(?P<closed>\])?"
_SPACE = r"\t-\r \xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff"
_POSIX = {
    "alnum": "0-9A-Za-z",
    "alpha": "A-Za-z",
    "ascii": r"\x00-\x7f",
    "blank": r"\t ",
    "cntrl": r"\x00-\x1f\x7f",
    "digit": "0-9",
    "graph": "!-~",
    "lower": "a-z",
    "print": " -~",
    "punct": r"!-/:-@\[-`{-~",
    "space": r"\t-\r ",
    "upper": "A-Z",
    "word": "0-9A-Za-z_",
    "xdigit": "0-9A-Fa-f",
}
_CATEGORIES = """
    L=Letter Lu=Uppercase_Letter Ll=Lowercase_Letter Lt=Titlecase_Letter Lm=Modifier_Letter Lo=Other_Letter
    M=Mark Mn=Nonspacing_Mark Mc=Spacing_Mark Me=Enclosing_Mark N=Number Nd=Decimal_Number=digit
    Nl=Letter_Number No=Other_Number P=Punctuation=punct Pc=Connector_Punctuation Pd=Dash_Punctuation
    Ps=Open_Punctuation Pe=Close_Punctuation Pi=Initial_Punctuation Pf=Final_Punctuation Po=Other_Punctuation
    S=Symbol Sm=Math_Symbol Sc=Currency_Symbol Sk=Modifier_Symbol So=Other_Symbol Z=Separator
    Zs=Space_Separator Zl=Line_Separator Zp=Paragraph_Separator C=Other Cc=Control=cntrl Cf=Format
    Cs=Surrogate Co=Private_Use Cn=Unassigned
"""
# Properties that `unicodedata` lacks, as of Unicode 17. The last three make up zod's emoji().
_PROPERTIES = {
    "Any": "0-10ffff",
    "ASCII": "0-7f",
    "Regional_Indicator": "1f1e6-1f1ff",
    "Emoji_Component": "23 2a 30-39 200d 20e3 fe0f 1f1e6-1f1ff 1f3fb-1f3ff 1f9b0-1f9b3 e0020-e007f",
    "Extended_Pictographic": """
        a9 ae 203c 2049 2122 2139 2194-2199 21a9-21aa 231a-231b 2328 23cf 23e9-23f3 23f8-23fa 24c2 25aa-25ab
        25b6 25c0 25fb-25fe 2600-2604 260e 2611 2614-2615 2618 261d 2620 2622-2623 2626 262a 262e-262f
        2638-263a 2640 2642 2648-2653 265f-2660 2663 2665-2666 2668 267b 267e-267f 2692-2697 2699 269b-269c
        26a0-26a1 26a7 26aa-26ab 26b0-26b1 26bd-26be 26c4-26c5 26c8 26ce-26cf 26d1 26d3-26d4 26e9-26ea
        26f0-26f5 26f7-26fa 26fd 2702 2705 2708-270d 270f 2712 2714 2716 271d 2721 2728 2733-2734 2744 2747
        274c 274e 2753-2755 2757 2763-2764 2795-2797 27a1 27b0 27bf 2934-2935 2b05-2b07 2b1b-2b1c 2b50 2b55
        3030 303d 3297 3299 1f004 1f02c-1f02f 1f094-1f09f 1f0af-1f0b0 1f0c0 1f0cf-1f0d0 1f0f6-1f0ff
        1f170-1f171 1f17e-1f17f 1f18e 1f191-1f19a 1f1ae-1f1e5 1f201-1f20f 1f21a 1f22f 1f232-1f23a 1f23c-1f23f
        1f249-1f25f 1f266-1f321 1f324-1f393 1f396-1f397 1f399-1f39b 1f39e-1f3f0 1f3f3-1f3f5 1f3f7-1f3fa
        1f400-1f4fd 1f4ff-1f53d 1f549-1f54e 1f550-1f567 1f56f-1f570 1f573-1f57a 1f587 1f58a-1f58d 1f590
        1f595-1f596 1f5a4-1f5a5 1f5a8 1f5b1-1f5b2 1f5bc 1f5c2-1f5c4 1f5d1-1f5d3 1f5dc-1f5de 1f5e1 1f5e3 1f5e8
        1f5ef 1f5f3 1f5fa-1f64f 1f680-1f6c5 1f6cb-1f6d2 1f6d5-1f6e5 1f6e9 1f6eb-1f6f0 1f6f3-1f6ff 1f7da-1f7ff
        1f80c-1f80f 1f848-1f84f 1f85a-1f85f 1f888-1f88f 1f8ae-1f8af 1f8bc-1f8bf 1f8c2-1f8cf 1f8d9-1f8ff
        1f90c-1f93a 1f93c-1f945 1f947-1f9ff 1fa58-1fa5f 1fa6e-1faff 1fc00-1fffd
    """,
}
_PLANE = 0x10000


def _span(first: int, last: int) -> str:
    return rf"\U{first:08x}-\U{last:08x}"


@cache
def _category_runs() -> list[tuple[str, int]]:
    """Each run of one general category, with its first code point."""
    # These planes are of one category but for their last two points, and looking at all takes a while.
    uniform = (*range(4, 14), 15, 16)
    points = chain.from_iterable(
        (start, start + _PLANE - 2) if start // _PLANE in uniform else range(start, start + _PLANE)
        for start in range(0, sys.maxunicode, _PLANE)
    )
    runs = groupby(map(chr, points), unicodedata.category)
    return [*((category, ord(next(run))) for category, run in runs), ("", sys.maxunicode + 1)]


@cache
def _property(name: str) -> str:
    if name in _PROPERTIES:
        spans = (span.split("-") for span in _PROPERTIES[name].split())
        return "".join(_span(int(ends[0], 16), int(ends[-1], 16)) for ends in spans)
    bare = re.sub("^(gc|General_Category)=", "", name)
    for short, *others in (row.split("=") for row in _CATEGORIES.split()):
        if bare in (short, *others):
            runs = zip(_category_runs(), _category_runs()[1:], strict=False)
            return "".join(_span(at, end - 1) for (kind, at), (_, end) in runs if kind.startswith(short))
    raise ValueError(rf"\p{{{name}}} is not known. Use a general category such as \p{{L}}, or a range")


def _set(token: str) -> tuple[str, bool] | None:
    r"""For a token such as `\d`: its members as they stand between [ ], and whether it means all others."""
    if token.startswith("[:"):
        if token[2:-2] not in _POSIX:
            raise ValueError(f"{token} is not known")
        return _POSIX[token[2:-2]], False
    letter = token[1:2].lower()
    if letter == "p":
        return _property(token[2:].strip("{}")), token[1] == "P"
    if letter == "w":  # Python's own has no marks, without which é in two parts or Hindi is no word.
        return r"\w" + _property("M"), token[1] == "W"
    return ({"d": "0-9", "s": _SPACE}[letter], token[1].isupper()) if letter in ("d", "s") else None


def _character(token: str) -> str:
    """An escape or a character, as Python writes it."""
    if len(token) == 1:
        return re.escape(token)
    if token[1] == "c" and token[2:]:
        return rf"\x{ord(token[2]) % 32:02x}"
    if token[1] not in "ux" or not (numbers := re.findall("[0-9a-fA-F]+", token)):
        return token
    point = int(numbers[0], 16)
    if numbers[1:] and token[6:8] == r"\u":
        point = _PLANE + (point - 0xD800 << 10) + int(numbers[1], 16) - 0xDC00
    if 0xD800 <= point <= 0xDFFF:
        raise ValueError(rf"{token} is half a character. Write a whole one, such as \u{{1F600}}")
    return rf"\U{point:08x}" if "{" in token or point >= _PLANE else token


def _class(text: str) -> str:
    is_negated = text[1] == "^"
    tokens = deque(re.findall(rf"(?s){_MEMBER}|\]", text[1 + is_negated : -1]))
    if re.search(r"(?<!\\)(&&|--|~~)(\[|\\[pP])", text):
        raise ValueError("operations on classes, such as &&, are not supported. Use a lookahead")
    members, complements = "", []
    while tokens:
        token = tokens.popleft()
        if found := _set(token):
            members += "" if found[1] else found[0]
            complements += [f"[^{found[0]}]"] * found[1]
        elif len(tokens) > 1 and tokens[0] == "-" and not _set(tokens[1]):
            members += _character(token) + tokens.popleft() + _character(tokens.popleft())
        else:
            members += _character(token)
    if members and not complements:
        return f"[{'^' * is_negated}{members}]"
    # Inside a lookahead, options that overlap are not tried again.
    options = "|".join([f"[{members}]"] * bool(members) + complements) or "(?!)"
    return rf"(?:(?{'!' if is_negated else '='}{options})[\s\S])"


@cache
def regex(pattern: str) -> re.Pattern[str]:
    """Raises ValueError with what cannot be read."""
    by_line = re.match(r"\(\?[a-z]*m[a-z]*\)", pattern)

    def translated(match: re.Match[str]) -> str:
        token = match[0]
        if token[0] == "[":
            if not match["closed"]:
                raise ValueError("a [ is never closed")
            return _class(token)
        if token == "(?<":
            return "(?P<"
        if token in ("$", r"\z"):
            return "$" if by_line and token == "$" else r"\Z"
        if token.startswith(r"\k<"):
            return f"(?P={token[3:-1]})"
        return _class(f"[{token}]") if _set(token) else _character(token)

    try:
        return re.compile(re.sub(rf"(?s){_ESCAPE}|{_CLASS}|\$|\(\?<(?![=!])", translated, pattern))
    except re.error as error:  # Its position is one in the translation.
        raise ValueError(error.msg) from None
    except (OverflowError, RecursionError):
        raise ValueError("a count or the nesting is too large") from None
