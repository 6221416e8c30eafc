"""Holds the README and the manual's three pages of results to the report."""

import re
from collections import Counter

import pytest

from tests.manual import text_of

NUMBER = r"-?\d+(?:\.\d+)?"
INTERVAL = re.compile(rf"({NUMBER})×? \(({NUMBER})×? to ({NUMBER}|unbounded)×?\)")
COUNT = re.compile(r"\b\d+ of \d+\b")
ZLIB = 0.06  # what another build of it may do to a number that rests on KC


def plain(text):
    text = re.sub(r"\]\(.*?\)", "]", text)  # a link's address has numbers too
    return re.sub(r"(?<=\d),(?=\d{3})", "", " ".join(text.split())).replace("−", "-")


def intervals(text):
    found = INTERVAL.findall(text)
    return [[float(x.replace("unbounded", "inf")) for x in each] for each in found]


def assert_the_docs_follow(report, claims):
    readme = text_of("../README.md").split("## What we found")[1].split("##")[0]
    rows = re.findall(r"^\| (C\d+) \| (.*?) \| (.*?) \|(.*?)\|", text_of("claims.md"), re.M)
    for (name, claim, outcome, printed), entry in zip(rows, claims.values(), strict=True):
        assert (name, claim, outcome) == (entry["id"], entry["claim"], entry["outcome"])
        assert (printed.strip() or outcome) == entry["printed_outcome"]
    for outcome, count in Counter(entry["outcome"] for entry in claims.values()).items():
        assert re.search(rf"\b{count} (are )?{outcome}\b", plain(readme))

    pages = [text_of(page) for page in ("findings.md", "claims.md", "investigations.md")]
    report, docs = plain(report), plain(" ".join([readme, *pages]))
    printed = intervals(report)
    for each in intervals(docs):
        assert any(each == pytest.approx(x, rel=ZLIB, abs=0.011) for x in printed), each
    assert set(COUNT.findall(docs)) <= set(COUNT.findall(report))
    assert set(re.findall(r"\b\d{4,}\b", docs)) <= set(re.findall(r"\d+", report))
