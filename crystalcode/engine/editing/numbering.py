"""Takes `read`'s line numbers off text that a model has copied with them."""

from __future__ import annotations

import re
from itertools import pairwise

from crystalcode.base.errors import ToolError
from crystalcode.engine.workspace import lines

REMARK = "The line numbers that read shows are not part of the file, and were left out."
_ANY = r"(?m)^( {0,6}[0-9]{1,9})\|"
_PADDED = r"(?m)^(?= [ 0-9]{5}\|)( +[0-9]+)\|"  # Exactly as `read` writes it.


def removed(file_text: str, *texts: str) -> tuple[str, ...]:
    """The texts of one change as they are, unless their numbers are plainly `read`'s and not data."""
    if not any("|" in text and re.search(_ANY, text) for text in texts):
        return texts
    # In a table such as `1|Ada`, only the padding tells a line number from the data.
    number = _PADDED if re.search(_ANY, file_text) else _ANY
    have = lines.split(file_text)

    def is_numbered(text: str) -> bool:
        given = [line for line in text.split("\n") if line.strip()]
        rows = [(int(row[1]), row[2].rstrip()) for line in given if (row := re.match(rf"{number}(.*)", line))]
        is_most = 2 * len(rows) > len(given)
        if any(line and 0 < at <= len(have) and have[at - 1].rstrip() == line for at, line in rows):
            return is_most or re.search(_PADDED, text) is not None
        if not re.search(_PADDED, text) or re.search(_PADDED, file_text):
            return False
        counts_on = 2 * sum(b == a + 1 for (a, _), (b, _) in pairwise(rows)) >= len(rows) - 1
        starts_in_file = re.match(_PADDED, text) is not None and rows[0][0] <= len(have)
        return counts_on and (is_most or starts_in_file)

    if not any(map(is_numbered, texts)):
        return texts
    bare = tuple(re.sub(number, "", text) for text in texts)
    if bare[-1] == (file_text if len(texts) == 1 else bare[0]) and not re.search(_PADDED, texts[-1]):
        raise ToolError(
            "The only change is a number before each line, as read shows them, so nothing was written. "
            "If the numbers are meant to be in the file, add them with bash."
        )
    return bare
