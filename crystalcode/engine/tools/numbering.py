"""Takes `read`'s line numbers off text that a model has copied with them."""

from __future__ import annotations

import re

from crystalcode.engine.tools import lines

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
        rows = [row for line in given if (row := re.match(rf"{number}(.*)", line))]
        is_most = 2 * len(rows) > len(given)
        is_padded = re.search(_PADDED, text) is not None and not re.search(_PADDED, file_text)
        places = ((int(row[1]), row[2].rstrip()) for row in rows)
        is_from_file = any(
            line and 0 < at <= len(have) and have[at - 1].rstrip() == line for at, line in places
        )
        return is_most + is_padded + is_from_file >= 2

    return tuple(re.sub(number, "", text) for text in texts) if any(map(is_numbered, texts)) else texts
