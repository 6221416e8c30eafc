"""Reading a file of examples: lines, columns or JSON Lines. What has two readings is refused."""

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from string import ascii_letters
from typing import Any, NamedTuple

from experiments.lab.display import progress
from listops.errors import BadInput, notice
from listops.readers import lines as text_files
from listops.readers.lines import SEPARATORS, TITLE_LINES, at_line, column_named
from minigpt import limits

Lines = dict[int, str]  # by their numbers

# What a header may call the two columns, in any letter case. The first of each outranks the rest.
PROMPTS = (
    *("prompt", "question", "input", "source", "src", "problem", "query", "instruction"),
    *("expression", "expr", "equation", "sequence", "text", "example", "x", "q"),
)
COMPLETIONS = (
    *("completion", "answer", "output", "target", "tgt", "solution", "response"),
    *("label", "result", "value", "y", "a"),
)
NUMBERING = "", "id", "index", "idx", "unnamed: 0"  # columns that are passed over in silence
NAME_THEM = "give the file a header that names the columns prompt and completion"

SAMPLE = 200  # lines, from which the layout is told
FEW = 20  # lines, from which nothing can be told about what is usual in a file
CHECK_MEMORY_EVERY = 100_000  # lines, since a file's size is not known beforehand
JSON = re.compile(r"""\[?\s*\{\s*["']|[\[{]$|\[\s*".*\]$""")
QUOTED = re.compile(r'"(?:[^"]|"")*+"')
MARKED = re.compile(r'"?(#|//)')  # as a comment is
NEVER_AN_EXAMPLE = re.compile(r"```|sep=.?$")
ROW_NUMBER = re.compile(r'"?(\d{1,12})"?(?:\s*[,;|\t]|[.):]\s|\s+(?=[\w(]))\s*(.+)')


class Row(NamedTuple):
    """Either a prompt and its completion, or a whole line in which a separator parts them."""

    line: int
    text: str
    completion: str | None = None


class Columns(NamedTuple):
    names: list[str]
    prompt: int
    completion: int | None  # without one, the prompt's column holds whole lines


def read(path: str, separator: str) -> list[Row]:
    lines = _without_comments(path, _all_lines(path), separator)
    if not lines:
        raise BadInput(f"{path} holds no examples")
    if JSON.match(next(iter(lines.values()))):
        return list(_of_json(path, lines))
    header = _header(path, lines, separator)
    if header:
        rows = list(_of_table(path, lines, *header))
        _refuse_odd_ends(path, rows)
        return rows

    _refuse_row_numbers(path, lines, separator)
    delimiter = _delimiter(path, lines, separator)
    if delimiter:
        rows = list(_of_table(path, lines, 0, delimiter, Columns(["", ""], 0, 1)))
        _refuse_numbered_columns(path, rows, separator)
    else:
        _refuse_remarks(path, lines)
        rows = list(_whole_lines(path, lines.items()))
    rows = _without_header(rows, separator)
    _refuse_odd_ends(path, rows)
    return rows


def _all_lines(path: str) -> Lines:
    lines = {}
    for number, line in progress.bar("reading", text_files.numbered_lines(path)):
        lines[number] = line
        if len(lines) % CHECK_MEMORY_EVERY == 0:
            needed = len(lines) * (700 + 8 * len(line))
            limits.require_memory(needed, "cpu", f"{path}, to line {number},")
    return lines


def _without_comments(path: str, lines: Lines, separator: str) -> Lines:
    """# and // may also be tokens of the task. So a line that starts with one is a comment only if
    it cannot be an example: it has nothing to part it, or words of which no example could consist.
    """
    lines = {number: line for number, line in lines.items() if not NEVER_AN_EXAMPLE.match(line)}
    marks = {number: MARKED.match(line) for number, line in lines.items()}
    unmarked = "\n".join(line for number, line in lines.items() if not marks[number])
    are_few = sum(map(bool, marks.values())) < max(len(lines) / 2, FEW)
    characters = set(unmarked + "#/")
    is_token = {mark: mark in unmarked for mark in ("#", "//")}
    kept = {}
    for number, line in lines.items():
        mark = marks[number]
        if mark and are_few:
            has_parts = any(each in line for each in (separator, *SEPARATORS))
            is_foreign = not set(line) <= characters
            if (is_foreign and (" " in line or not has_parts)) or not (
                has_parts or is_token[mark[1]]
            ):
                continue
            if not (is_token[mark[1]] or line.startswith('"')):
                cause = "it could be a comment or an example; remove it, or put it in quotes"
                raise BadInput(f"{path}, line {number}: {cause}")
        kept[number] = line
    return kept


# Named columns


def _columns(names: Iterable[str]) -> Columns | None:
    names = list(names)
    prompt = column_named(names, PROMPTS, "prompts")
    if prompt is None:
        return None
    return Columns(names, prompt, column_named(names, COMPLETIONS, "completions"))


def _row(number: int, cells: list[str], columns: Columns) -> Row:
    """A line break or a tab within a cell counts as a space."""
    cells = [re.sub(r"\s*[\t\r\n]\s*", " ", cell).strip() for cell in cells]
    cells += [""] * len(columns.names)
    completion = None if columns.completion is None else cells[columns.completion]
    return Row(number, cells[columns.prompt], completion)


def _name_others(path: str, columns: Columns) -> None:
    used = columns.prompt, columns.completion
    others = [name for at, name in enumerate(columns.names) if at not in used]
    others = [name for name in others if name.lower() not in NUMBERING]
    if others:
        notice(f"{path}: passed over, as neither prompt nor completion: {', '.join(others):.200}")


def _of_json(path: str, lines: Lines) -> Iterator[Row]:
    """Each object is its own header. Numbers stay as they are written."""
    by_keys: dict[tuple[str, ...], Columns] = {}
    for number, line in lines.items():
        with at_line(path, number, "; JSON Lines has one object on each line"):
            given = text_files.from_json(line, parse_int=str, parse_float=str)
            if isinstance(given, list) and len(given) == 2:
                given = dict(zip(("prompt", "completion"), given, strict=True))
            if not isinstance(given, dict):
                raise BadInput("this is no object")
        with at_line(path, number):
            keys = tuple(given)
            if keys not in by_keys:
                columns = _columns(keys)
                if columns is None:
                    raise BadInput("the object has no key prompt")
                by_keys[keys] = columns
                _name_others(path, columns)
            columns = by_keys[keys]
            used = columns.prompt, columns.completion
            cells = [_as_text(x) if at in used else "" for at, x in enumerate(given.values())]
        yield _row(number, cells, columns)


def _as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list) and not any(isinstance(each, list) for each in value):
        return " ".join(map(_as_text, value))
    raise BadInput("a prompt or a completion is text, a number, or a flat list of those")


def _header(path: str, lines: Lines, separator: str) -> tuple[int, str, Columns] | None:
    """The header's line, its delimiter and its columns. Titles may stand above it."""
    numbers = list(lines)[:TITLE_LINES]
    for number in numbers:
        line = lines[number]
        for delimiter in SEPARATORS:
            names = text_files.split_cells(line, delimiter)
            if names[0] == "" and names[1:] in (["0"], ["0", "1"]):  # pandas numbers its columns
                names = ["", "prompt", "completion"][: len(names)]
            with at_line(path, number):
                columns = _columns(names)
            # One name alone may be a prompt. It is a header only on the first line, and only if
            # any other columns number the rows.
            others = {name.lower() for name in names} - {*PROMPTS, *NUMBERING}
            may_stand_alone = number == numbers[0] and separator not in line and not others
            if columns and (columns.completion is not None or may_stand_alone):
                return number, delimiter, columns
        is_row = _is_table(path) and any(len(_cells(line, each)) > 1 for each in SEPARATORS)
        if is_row or separator in line or "\t" in line.strip():  # an example, and so no title
            return None
    return None


def _of_table(path: str, lines: Lines, header: int, delimiter: str, of: Columns) -> Iterator[Row]:
    """The rows below the line `header`. The header may come again, where files were joined."""
    _name_others(path, of)
    count, repeat = len(of.names), lines.get(header)
    below = ((number, line) for number, line in lines.items() if number > header and line != repeat)
    if count == 1:
        yield from _whole_lines(path, below)
        return
    for number, line in below:
        with at_line(path, number):
            cells = _cells(text_files.whole_row(line, below), delimiter)
            if header and len(cells) == count + 1 and line[0] == '"' and cells[0].isdecimal():
                del cells[0]  # R numbers its rows, and gives that column no header
            if len(cells) > count:
                remedy = f"quote any cell that holds {delimiter!r}" if header else NAME_THEM
                raise BadInput(f"it has {len(cells)} cells, and not {count}; {remedy}")
        yield _row(number, cells, of)


def _cells(line: str, delimiter: str) -> list[str]:
    """Without the empty cells that a spreadsheet adds at the end."""
    cells = text_files.split_cells(line, delimiter, keep_quotes=True)
    while cells and not cells[-1]:
        cells.pop()
    return cells


# Without a header


def _is_table(path: str) -> bool:
    return not {".csv", ".tsv"}.isdisjoint(map(str.lower, Path(path).suffixes))


def _sample(lines: Lines) -> list[str]:
    return list(lines.values())[:: max(1, len(lines) // SAMPLE)]


def _mostly(test: Callable[[str], Any], lines: list[str]) -> bool:
    return sum(bool(test(line)) for line in lines) > len(lines) / 2


def _delimiter(path: str, lines: Lines, separator: str) -> str | None:
    """What parts the columns, if the file has any. A comma or a semicolon is often a token, so it
    needs some sign that it is more."""
    sample = _sample(lines)
    if _mostly(lambda line: len(_cells(line, "\t")) > 1, sample):
        return "\t"
    for delimiter in ";,":

        def has_a_sign(line: str, delimiter: str = delimiter) -> bool:
            cells, quoted = _cells(line, delimiter), QUOTED.match(line)
            if len(cells) < 2:
                return False
            is_quoted = quoted is not None and line[quoted.end() :].startswith(delimiter)
            if separator not in line:
                return is_quoted or _is_table(path)
            return cells[0].endswith(separator) or (is_quoted and _is_table(path))

        if _mostly(has_a_sign, sample):
            return delimiter
        rows = [_cells(line, delimiter) for line in sample]
        is_regular = len({len(cells) for cells in rows}) == 1 and len(rows[0]) > 1
        cuts_a_bracket = _mostly(re.compile(r"[(\[{][^)\]}]*$").search, [x[0] for x in rows if x])
        if _is_table(path) and is_regular and not cuts_a_bracket:
            raise BadInput(
                f"{path}, line {min(lines)}: {delimiter!r} could part columns, or belong to the "
                f"example; for columns, {NAME_THEM}, and for whole lines, name the file .txt"
            )
    return None


def _whole_lines(path: str, lines: Iterable[tuple[int, str]]) -> Iterator[Row]:
    """Without the quotes and empty cells that a spreadsheet adds to a single column."""
    padding = text_files.EMPTY_CELLS if _is_table(path) else None
    for number, line in lines:
        line = line.rstrip(padding)
        if QUOTED.fullmatch(line):
            line = line[1:-1].replace('""', '"')
        yield Row(number, line.replace("\t", " ").strip())


def _refuse_row_numbers(path: str, lines: Lines, separator: str) -> None:
    """A row's number would make each copy of a prompt a prompt of its own, in any split."""
    matches = [ROW_NUMBER.match(line) for line in lines.values()]
    numbered = [match for match in matches if match and separator in match[2]]
    numbers = {int(match[1]) for match in numbered}
    if len(numbers) < max(len(lines) - 1, FEW):
        return
    count_up = max(numbers) - min(numbers) < 2 * len(numbers)
    others_vary = len({match[2].partition(separator)[0] for match in numbered}) > 1
    if count_up and others_vary:
        raise BadInput(
            f"{path}, line {min(lines)}: the numbers that start the lines could count the rows, or "
            f"belong to the prompts; remove them, or {NAME_THEM}"
        )


def _refuse_numbered_columns(path: str, rows: list[Row], separator: str) -> None:
    if all(row.text.isdecimal() and separator in str(row.completion) for row in rows):
        cause = "the first column could count the rows, or hold the prompts"
    elif rows[0][1:] == ("0", "1"):
        cause = "it could be pandas' header, or an example"
    else:
        return
    raise BadInput(f"{path}, line {rows[0].line}: {cause}; {NAME_THEM}")


def _refuse_remarks(path: str, lines: Lines) -> None:
    """Where only a few lines have a # after a space, it may start a comment."""
    with_one = [number for number, line in lines.items() if " #" in line]
    unquoted = [number for number in with_one if not QUOTED.fullmatch(lines[number])]
    if unquoted and len(with_one) < len(lines) / 4:
        cause = "its # could start a comment, or be a token; remove it, or put the line in quotes"
        raise BadInput(f"{path}, line {unquoted[0]}: {cause}")


def _without_header(rows: list[Row], separator: str) -> list[Row]:
    """Drops a first line such as prompt=completion, and its copies where files were joined."""
    prompt, _, completion = rows[0].text.lower().partition(separator)
    prompt, completion = prompt.strip(" <>"), completion.strip(" <>")
    if prompt in PROMPTS and completion in COMPLETIONS and len(prompt) > 1:
        return [row for row in rows if row.text != rows[0].text]
    return rows


def _refuse_odd_ends(path: str, rows: list[Row]) -> None:
    """A first or last row with letters of its own may be a header, a title or a total."""
    if len(rows) <= FEW:
        return
    texts = [row.text + (row.completion or "") for row in rows]
    in_between = set("".join(texts[1:-1]))
    for end in 0, -1:
        if len(set(texts[end]) & set(ascii_letters) - in_between) > 1:
            raise BadInput(
                f"{path}, line {rows[end].line}: it has letters that the other lines lack, so it "
                "may be no example; remove it, or move it to the middle of the file"
            )
