"""Takes `read`'s line numbers off text that a model has copied with them."""

from __future__ import annotations

import re

from crystalcode.engine.tools import lines

REMARK = "The line numbers that read shows are not part of the file, and were left out."
_NUMBER = r"(?m)^( {0,6}[0-9]{1,9})\|"


def removed(text: str, file_text: str) -> str:
    """The text as it is, unless its numbers are plainly `read`'s and not data such as `1|Ada`."""
    if "|" not in text or not (found := re.findall(_NUMBER, text)) or re.search(_NUMBER, file_text):
        return text
    given, have = lines.split(text), lines.split(file_text)
    bare = re.sub(_NUMBER, "", text)
    is_most = 2 * len(found) > sum(bool(line.strip()) for line in given)
    is_padded = any(len(number) == 6 and number.startswith(" ") for number in found)
    numbered = (match for line in given if (match := re.match(rf"{_NUMBER}(.*\S)", line)))
    is_from_file = any(
        have[int(m[1]) - 1 : int(m[1])] and have[int(m[1]) - 1].rstrip() == m[2] for m in numbered
    )
    return bare if (is_padded and is_most) or (is_from_file and (is_padded or is_most)) else text
