"""The report as one HTML page, with no script and nothing from the network."""

from collections.abc import Iterable, Sequence
from html import escape

STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 84rem; margin: 1rem auto; padding: 0 1rem;
       color: #1a1a1a; background: white; overflow-wrap: break-word; }
h1 { font-size: 1.6rem; line-height: 1.2; margin: 0; } p, figcaption { max-width: 60rem; }
figure { margin: 1.5rem 0; max-width: 60rem; } figcaption { font-size: .88rem; color: #444; }
code { background: #f0f0f0; padding: 0 .2rem; white-space: nowrap; }
h2 { margin-top: 3rem; border-top: 1px solid #ccc; padding-top: 1rem; } h3 { margin-top: 2rem; }
h4 { margin-bottom: .3rem; } img { max-width: 100%; display: block; margin: 1rem 0; }
.wide, pre { overflow-x: auto; } pre { font-size: .8rem; background: #f6f6f6; padding: .7rem; }
table { border-collapse: collapse; width: 100%; font-size: .92rem; }
th, td { text-align: left; vertical-align: top; padding: .3rem .5rem; border-top: 1px solid #ddd; }
summary { cursor: pointer; color: #005a8c; } a { color: #005a8c; }
span { padding: .05rem .45rem; border-radius: .3rem; font-weight: 600; background: #e8e8e8;
       white-space: nowrap; }
.supported, .replicated { background: #cfe8f7; } .partly-replicated { background: #f7f0c6; }
.contradicted, .not-replicated { background: #fbd9c0; }
.opening p, .opening figure, .opening img { margin: .6rem 0; }
.opening table { font-size: .88rem; line-height: 1.25; } .opening td { padding: .2rem .3rem; }
@media (min-width: 64rem) { .opening { display: grid; grid-template-columns: 1fr 1fr; gap: 2rem; } }
@media (max-width: 40rem) { span { white-space: normal; display: inline-block; }
                            th, td { padding: .3rem .25rem; } td ul { padding-left: 1rem; } }
"""


class Html(str):
    """Markup. Any other string that goes into the page is text, and is escaped."""


def tag(name: str, *content: str, **attributes: str) -> Html:
    """A trailing _ is dropped from an attribute's name, as in class_."""
    given = "".join(f' {key.rstrip("_")}="{escape(value)}"' for key, value in attributes.items())
    inner = "".join(each if isinstance(each, Html) else escape(each) for each in content)
    return Html(f"<{name}{given}>" + ("" if name in ("img", "source") else f"{inner}</{name}>"))


def badge(verdict: str) -> Html:
    return tag("span", verdict, class_=verdict.replace(" ", "-"))


def grid(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Html:
    lines = [tag("tr", *(tag("td", cell) for cell in row)) for row in rows]
    head = tag("tr", *(tag("th", name) for name in header))
    return tag("div", tag("table", head, *lines), class_="wide")


def bullets(items: Iterable[str]) -> Html:
    return tag("ul", *(tag("li", item) for item in items))


def folded(title: str, *content: str) -> Html:
    return tag("details", tag("summary", title), *content)


def document(title: str, blocks: Iterable[Html]) -> str:
    head = '<meta charset="utf-8"><meta name="viewport" content="width=device-width">'
    lines = ['<!DOCTYPE html>\n<html lang="en">', head, tag("title", title)]
    return "\n".join([*lines, tag("style", Html(STYLE)), tag("h1", title), *blocks, "</html>\n"])
