"""The built-in looks can be read."""

import pytest

from display.paint import style, theme

PAPERS = {"dark": [(0, 0, 0), (0x28, 0x2C, 0x34)], "light": [(255, 255, 255), (0xFD, 0xF6, 0xE3)]}


def contrast(*colours):
    def luminance(colour):
        levels = (each / 255 for each in (style.rgb_of(colour) if isinstance(colour, int) else colour))
        linear = (each / 12.92 if each <= 0.04045 else ((each + 0.055) / 1.055) ** 2.4 for each in levels)
        return (
            sum(weight * each for weight, each in zip((0.2126, 0.7152, 0.0722), linear, strict=True)) + 0.05
        )

    return max(map(luminance, colours)) / min(map(luminance, colours))


@pytest.mark.parametrize("colours", [256, style.TRUE_COLOUR])
@pytest.mark.parametrize("name", PAPERS)
def test_text_has_the_contrast_that_is_promised(name, colours):
    looks = {role: style.parse(look)[1:] for role, look in theme.looks(name, colours).items()}
    in_code = ("keyword", "string", "number", "name", "comment")
    pairs = [
        (role, paper) for role in looks for paper in ([looks[role][1]] if looks[role][1] else PAPERS[name])
    ]
    pairs += [(role, looks[f"{side}-row"][1]) for side in ("added", "removed") for role in (*in_code, side)]
    ratios = {(role, paper): contrast(looks[role][0], paper) for role, paper in pairs if looks[role][0]}
    assert len(ratios) > 40 and {pair: ratio for pair, ratio in ratios.items() if ratio < 4.5} == {}


@pytest.mark.parametrize("colours", [16, 256])
def test_dim_is_never_all_that_sets_text_apart_where_there_is_a_grey(colours):
    assert not any("dim" in look for name in theme.THEMES for look in theme.looks(name, colours).values())
