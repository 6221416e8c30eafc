"""docs/lesson.md, followed from top to bottom on one page, as a teacher would."""

import re
from itertools import permutations

import numpy as np

from experiments import explore
from tests import browser
from tests.browser import shares, written
from tests.commands import output_of, script
from tests.manual import text_of


class Teacher:
    """Reads the lesson in order, and may skip no click and no score in it."""

    def __init__(self, page):
        self.page = page
        self.unread = " ".join(text_of("lesson.md").split())

    def reads(self, words):
        skipped, found, self.unread = self.unread.partition(words)
        assert found, f"the lesson does not go on with {words!r}"
        assert not re.search(r'Click "|\(right ', skipped), skipped

    def clicks(self, title):
        self.reads(f'Click "{title}"')
        self.page.get_by_role("button", name=title, exact=True).click()

    def reads_scores(self):
        quoted = re.search(r"\((right .*?)\)", self.unread)
        self.reads(quoted[0])
        found, shown = browser.scores(self.page), self.page.inner_text("#scores").split()
        for score in quoted[1].split(", "):
            assert score.replace(":", "") in " ".join(shown)
        return found


def attention(page, row):
    """The weights in this row of Look. The rows are the heads, layer by layer."""
    return shares(page, f".head >> nth={row} >> span")


def is_wrong(page, expression, right):
    page.fill("#ask", expression)
    assert f"The right answer is {right}," in page.inner_text("#verdict")
    return not written(page).endswith(f"={right}e")


def how_it_computes(teacher, page):
    teacher.reads("a model of 16,868 parameters")
    assert "16,868 parameters" in page.inner_text("#models label:has(:checked)")
    teacher.reads_scores()
    teacher.reads("as `s(+3(%78))>`, and writes `(+35)>5=5e`")
    assert written(page) == "s(+3(%78))>(+35)>5=5e"
    for expression, right in ("max(1, 2, 9, 4)", 9), ("min(2, 7)", 2):
        teacher.reads(f"`{expression}`")
        assert is_wrong(page, expression, right) and "never saw" in page.inner_text("#message")

    teacher.clicks("Start")
    teacher.reads("how the model wrote the 5 in `(+35)`")
    assert "came to write 5" in page.inner_text("#looking")
    teacher.reads("head 0 attends to the `%`, and head 2 to the 7 and the 8")
    assert attention(page, 0).argmax() == written(page).index("%")
    assert {written(page)[at] for at in attention(page, 2).argsort()[-2:]} == {"7", "8"}
    teacher.reads("the 5 becomes its guess only after the last sublayer")
    guesses = page.locator(".guesses > :first-child b").all_inner_texts()
    assert guesses.index("5") == len(guesses) - 1
    teacher.clicks("Copying the 3")
    teacher.reads("heads 2 and 3 of layer 0 find it in the prompt")
    assert "came to write 3" in page.inner_text("#looking")
    assert min(attention(page, head)[written(page).index("3")] for head in (2, 3)) > 0.5


def max_and_sum(teacher, page):
    teacher.clicks("Max")
    teacher.reads("on `max(3, 7, 1)`. Layer 1 attends to the 7, wherever you put it")
    assert page.input_value("#ask") == "max(3, 7, 1)"
    for digits in permutations("371"):
        assert not is_wrong(page, f"max({', '.join(digits)})", 7)
        assert attention(page, 1)[written(page).index("7")] > 0.85
    teacher.clicks("Turn max into min")
    teacher.reads_scores()
    teacher.reads("computes a minimum")
    assert page.locator("#equation .wrong").inner_text().split() == ["7", "1"]

    teacher.clicks("Sum")
    teacher.reads_scores()
    teacher.reads("most of the embeddings' variance lies on clocks 1, 2 and 4")
    variance = dict(re.findall(r"frequency (\d)\s+(\d+)%", page.inner_text("#planes")))
    assert sum(int(variance[k]) for k in "124") > 80
    for title, left in ("Clocks 1, 2 and 4", "124"), ("Clocks 3 and 5", "35"):
        teacher.clicks(title)
        found = teacher.reads_scores()
        assert re.findall(r"frequency (\d)\s+\d+%", page.inner_text("#planes")) == list(left)
    teacher.reads("no better than guessing")
    assert found["right"] <= int(re.search(r"Guessing gets (\d+)", page.inner_text("#scores"))[1])
    teacher.clicks("Add only mod 5")
    teacher.reads_scores()
    teacher.reads("For `sum(3, 7, 1)`, which is 1, the model writes `6=1e`")
    assert written(page) == "s(%371)>6=1e"


def how_it_learns(teacher, page):
    teacher.clicks("Step 1,600")
    teacher.reads_scores()
    teacher.reads(
        "sure of the brackets, and copies the 3. Only the sum is a guess, and a wrong one"
    )
    assert re.fullmatch(r"s\(\+3\(%78\)\)>\(\+3[^5]\)>.=.e", written(page))
    sure = shares(page, "#equation .bar")[11:]
    assert sure[3] < 0.5 and np.delete(sure, 3).min() > 0.9
    teacher.reads("max, median and sum, in that order")
    teacher.reads("Up to this step, the curve of sum stays at guessing while the other two rise")
    curves = {each["task"]: dict(each["points"]) for each in page.evaluate("RUNS[0].curves")}
    reach = [min(x for x, y in curves[task].items() if y > 0.8) for task in ("max", "med", "sum")]
    assert reach == sorted(set(reach))
    assert all(y < 0.12 for x, y in curves["sum"].items() if x <= 1600)
    assert all(curves[task][1600] > curves[task][400] + 0.1 for task in ("max", "med"))
    teacher.reads("Head 2 of layer 0 already attends to the 7 and the 8")
    assert attention(page, 2)[6:8].min() > 0.4
    teacher.reads("from step 3,200 on, the model writes their sum")
    for step in range(3200, 32_001, 1600):
        page.press("#stage", "ArrowRight")
        assert f"Step {step:,}" in page.inner_text("#rewinding") and ">(+35)" in written(page)

    teacher.clicks("Step 4,800")
    teacher.reads_scores()
    teacher.reads("every token is right")
    assert "gets every token right" in page.inner_text("#verdict")
    teacher.clicks("Step 6,400")
    teacher.reads_scores()
    teacher.reads("the sum is still right, but it writes 6 for the max of 3 and 5")
    assert ">(+35)>6" in written(page)

    teacher.clicks("Step 1,600")
    teacher.reads("explorer/all3/steps/001600.npz\" 'max(3, sum(7, 8))'")
    model = explore.ALL3 / "steps/001600.npz"
    trace = output_of("walkthrough", "--run", model, page.input_value("#ask"), run=script)
    teacher.reads("find each head's attention on the page")
    assert f"{attention(page, 2).max():.2f}" in trace


def the_first_exercise(teacher, page):
    def without(part):
        page.click("#mend")
        page.click(f'[id="off-{part}"]')
        return browser.scores(page)["right"]

    teacher.clicks("Start")
    teacher.reads("can do without any one head of layer 1, such as head 3")
    assert min(without(f"1.{head}") for head in (0, 1, 2, 3)) > 90
    teacher.reads_scores()
    teacher.reads("needs every head of layer 0, and fails without head 2")
    assert max(without(f"0.{head}") for head in (0, 1, 3, 2)) < 35
    teacher.reads_scores()
    teacher.reads("without all of layer 1's attention")
    without("1.attn")
    teacher.reads_scores()


def test_the_class_sees_what_the_lesson_says(visit, lesson):
    page = visit(lesson, width=1024)
    teacher = Teacher(page)
    for part in how_it_computes, max_and_sum, how_it_learns, the_first_exercise:
        part(teacher, page)
    teacher.reads("[Changing the model]")  # its last line


def test_the_second_exercises_model_does_not_choose_by_attention(visit, tmp_path):
    run = explore.MAX.parent / "max-w16-l1-s0-0a701c83aa152031"
    output_of("explore", "--run", run, "--out", tmp_path / "one.html", run=script)
    page = visit(tmp_path / "one.html", "ask=max(3, 7, 1)")
    assert np.ptp(attention(page, 0)[3:6]) < 0.2
    page.click("#proof-min")
    assert browser.scores(page)["pointed"] < 30
