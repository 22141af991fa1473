"""The address rules, as pure functions. Nothing here opens a connection."""

import pytest

from crystalcode.base.errors import ToolError
from crystalcode.engine.web.addresses import parse, reach

REACHES = {
    "public": "8.8.8.8 2606:4700::1111 ::ffff:8.8.8.8 64:ff9b::808:808 2002:808:808::1",
    "private": """
        127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.5 100.64.0.1 198.18.0.1 192.0.0.8 :: ::1 fd12::1
        fec0::1 ::ffff:127.0.0.1
        ::ffff:0:10.0.0.1 ::10.0.0.1 64:ff9b::a00:1 64:ff9b:1::808:808 2002:7f00:1:: 2001::1
    """,
    "closed": """
        169.254.169.254 fe80::1%eth0 ::ffff:169.254.169.254 64:ff9b::a9fe:a9fe 64:ff9b:1::a9fe:a9fe ff02::1
        2002:a9fe:a9fe:: fd00:ec2::254 100.100.100.200 168.63.129.16 224.0.0.1 255.255.255.255
    """,
}


@pytest.mark.parametrize("expected", REACHES)
def test_how_far_an_address_reaches(expected):
    assert [address for address in REACHES[expected].split() if reach(address) != expected] == []


@pytest.mark.parametrize(
    ("written", "whole", "is_private"),
    [
        (" HTTPS://Docs.Example:443/a b?q=é%20#top ", "https://docs.example/a%20b?q=%C3%A9%20", False),
        ("docs.example:8443/x", "https://docs.example:8443/x", False),
        ("https://bücher.example", "https://xn--bcher-kva.example/", False),
        ("http://localhost.example/", "http://localhost.example/", False),
        ("localhost:3000", "http://localhost:3000/", True),
        ("http://app.localhost./", "http://app.localhost./", True),
        ("http://2130706433/", "http://127.0.0.1/", True),
        ("http://0x7f.1/", "http://127.0.0.1/", True),
        ("http://0177.0.0.1./", "http://127.0.0.1/", True),
        ("http://\uff11\uff10\u30020.0.1/", "http://10.0.0.1/", True),
        ("http://[0:0::1]:81", "http://[::1]:81/", True),
    ],
)
def test_a_url_has_one_spelling(written, whole, is_private):
    assert (parse(written).whole, parse(written).is_private) == (whole, is_private)


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        *((url, "Only http and https") for url in ("file:///a", "ftp://a.example/", "javascript:go()")),
        *((url, "user name") for url in ("http://me:pw@a.example/", "http://a.example\\@b.example/")),
        *((url, "never fetched") for url in ("http://2852039166/", "http://[::ffff:a9fe:a9fe]/")),
        *(
            (url, "not a valid URL")
            for url in ("", "http://", "/a", "a b", "http://a:99999", "http://[::1", "http://1.2.3.4.5")
        ),
        *((url, "not a valid URL") for url in ("http://a..b", "http://%31.example", "http://[fe80::1%25e]")),
        ("http://a.example/\ud800", "not a valid URL"),
    ],
    ids=ascii,
)
def test_a_url_that_is_never_fetched_is_told_why(written, cause):
    with pytest.raises(ToolError, match=cause):
        parse(written)
