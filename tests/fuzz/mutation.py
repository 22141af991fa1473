"""Makes new inputs out of good ones."""

import json
import re

_BYTES = [b"\0", b"\r", b"\n", b"\t", b" ", b"\\", b"\xff", b"\xc3", b"9" * 5000, b"[" * 1100]
_CHARACTERS = [c.encode() for c in "é²٣İ\x85\xa0\u2028\ufeff😀"]
_VALUES = [b"null", b"true", b"0", b"-1", b"1.5", b"1e999", b"9" * 30, b'""', b'"x"', b'"\\ud800"']
_VALUES += [b"[]", b"{}", b"[null]", b"[[]]", b"[{}]", b'{"a":1}']
_VALUES += [b"[" * depth + b"]" * depth for depth in (300, 1020)]
NUMBER = b"<n>"
_NAME = re.compile(r'"\w+": ?')


def _stretch(data, random):
    start = random.randint(0, len(data))
    return start, start + random.choice((0, 1, 1, 2, 3, 4, random.randint(0, 120)))


def _retyped(data, random):
    """Still JSON, so that it gets past the syntax to the code that trusts its shape."""
    text = data.decode("latin-1")
    try:
        start = random.choice([name.end() for name in _NAME.finditer(text)])
        end = json.JSONDecoder().raw_decode(text, start)[1]
    except (IndexError, ValueError, RecursionError):
        return data
    return data[:start] + random.choice(_VALUES) + data[end:]


def mutated(seeds, words, random):
    data = random.choice(seeds)
    for _ in range(random.choice((1, 1, 2, 3, 8))):
        start, end = _stretch(data, random)
        other, way = random.choice(seeds), random.randrange(9)
        if way > 6 and b'":' in data:
            data = _retyped(data, random)
        elif way == 6:
            lines = data.splitlines(keepends=True)
            at = random.randint(0, len(lines))
            lines[at : at + random.randrange(2)] = [random.choice([b"", *other.splitlines(keepends=True)])]
            data = b"".join(lines)
        else:
            pieces = (b"", random.randbytes(1), other[slice(*_stretch(other, random))])
            piece = pieces[way] if way < 3 else random.choice(_BYTES + _CHARACTERS if way == 3 else words)
            data = data[:start] + piece + data[end:]
    return data


def pump(data, words, random):
    """A head, a piece to repeat and a tail: the shape of what makes a parser slow."""
    start, end = _stretch(data, random)
    lines = data.splitlines(keepends=True)
    if lines and random.random() < 0.4:
        at = random.randrange(len(lines))
        start = end = sum(map(len, lines[:at]))
        own = lines[at]
    else:
        own = data[start:end]
    piece = random.choice((own, b"".join(random.choices(words, k=random.randint(1, 2)))))
    if random.random() < 0.25:
        piece = re.sub(rb"\w\b", rb"\g<0>" + NUMBER, piece, count=1)
    return data[:start], piece or b" ", random.choice((data[end:], b""))


def pieces(data, random):
    """The same bytes, as a network might deliver them."""
    cuts = sorted(random.choices(range(len(data) + 1), k=random.choice((1, 3, min(len(data), 200)))))
    return [data[start:end] for start, end in zip([0, *cuts], [*cuts, len(data)], strict=True)]
