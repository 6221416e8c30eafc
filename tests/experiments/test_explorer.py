"""The explorer in headless Chromium, against NumPy and listops."""

import re
from itertools import product
from urllib.parse import quote, urlencode

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy.special import softmax

import listops
import minigpt
from experiments import explore, lab
from experiments.lab.probes import codes
from experiments.lab.probes.activations import results
from experiments.lab.stats import embeddings
from experiments.lab.training import fingerprint
from listops.errors import BadInput
from listops.operations import STANDARD_NAMES
from listops.parser import parse_with_answer
from listops.strategies import expressions
from minigpt import layers
from minigpt.config import SWITCHES
from tests import browser
from tests.browser import shares, written
from tests.commands import assert_refused, output_of, script
from tests.experiments.tiny import contents, train

ALL3, MAX, SUM = map(lab.load, (explore.ALL3, explore.MAX, explore.SUM))
MARKUP = "<img src=x onerror=alert(1)><!--<script>\"'&"
ODD = "max-random,min-random,med-random,sum-random,prod,nadd,first,last,table"
KINDS = {
    "-".join(map(str, values)): dict(zip(SWITCHES, values, strict=True), layers=2, heads=2)
    for values in product(*SWITCHES.values())
}
KINDS["narrow"] = dict(ops="med", width=1, modulus=3, median="lower", dtype="float64")
KINDS["letters"] = dict(ops="all3", modulus=36, no_steps=True, protocol="paper", stop_rule=False)
KINDS["odd"] = dict(ops=ODD, table="table.txt", table_seed=3)
KINDS["adding"] = dict(ops="examples", examples="add.txt")
KINDS["modular"] = dict(ops="examples", examples="mod.txt", words=True, separator="->")
KINDS["columns"] = dict(ops="examples", examples="solve.tsv")
KINDS[MARKUP] = dict(ops="examples", examples="words.txt")
# All logits along a text, under the page's present state.
LOGITS = """(text) => {
  const model = modelOf(runOf(state.model), state.step);
  const { seen } = generate(model, text, tokensOf(model, text).length + 1, tapFor(model, state));
  return seen.map((found) => found.get("logits"));
}"""


@pytest.fixture(scope="module")
def kinds(tmp_path_factory):
    """A page with a run of each kind, whose large weights make every formula matter."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(out := tmp_path_factory.mktemp("kinds"))
        patch.setattr(fingerprint, "_of_rehearsal", lambda *_: {})
        (out / "table.txt").write_text("0 3 1 4 2\n2 2 0 1 4\n4 1 3 3 0\n1 0 2 4 4\n3 4 0 2 1")
        (out / "add.txt").write_text("\n".join(f"{n}+{n % 7}={n + n % 7}" for n in range(99)))
        (out / "mod.txt").write_text("\n".join(f"{n} % 11 -> {n % 11} r" for n in range(99)))
        (out / "solve.tsv").write_text("\n".join(f"x={n},x?\t{n}" for n in range(99)))
        words = map("".join, product("é😀</", repeat=3))
        (out / "words.txt").write_text(
            "\n".join(f"</script> {x}={x[::-1]}" for x in words), "utf-8"
        )
        runs = {x: train(out / x, **KINDS[x], deviation=0.5, steps=6) for x in KINDS}
        lab.write_explorer([*runs.values()], out / "kinds.html")
        return out / "kinds.html", runs


def test_each_kind_of_model_gives_numpys_logits_and_writes_what_ask_does(visit, kinds):
    path, runs = kinds
    page = visit(path)
    for at, (name, run) in enumerate(runs.items()):
        page.locator("#models label").nth(at).click()
        page.click("#example-1")
        assert page.locator("#models b").nth(at).text_content() == name
        text = written(page)
        assert run.ask(page.input_value("#ask")).startswith(text), name
        read = run.text.joined(run.text.pieces(text)[:-1])
        theirs = run.model.logits([run.encode(read)])[0]
        assert np.abs(page.evaluate(LOGITS, read) - theirs).max() < 1e-4, name
        assert len(browser.scores(page)) == 2 and page.locator("#planes figure").count() >= 2


@pytest.mark.parametrize("name", ["narrow", "letters", "odd"])
def test_the_right_equation_is_that_of_listops(visit, kinds, name):
    page, run = visit(kinds[0], f"model={name}"), kinds[1][name]

    def in_words(x):
        if isinstance(x, int):
            return str(x)
        return f"{STANDARD_NAMES[x.symbol]}({', '.join(map(in_words, x.operands))})"

    @given(expressions(run.settings.task()).filter(lambda x: not isinstance(x, int)))
    def check(tree):
        solved = "(text) => equationOf(runOf(state.model), parse(runOf(state.model), text))"
        right = listops.equation(tree, run.task, not run.settings.no_steps)
        assert {page.evaluate(solved, x) for x in (str(tree), in_words(tree), right)} == {right}

    check()


@pytest.mark.parametrize("modulus", [10, 36])
def test_what_the_page_can_read_means_what_it_does_to_listops(visit, lesson, kinds, modulus):
    page = visit(lesson) if modulus == 10 else visit(kinds[0], "model=letters")
    task = listops.Task("all3", modulus=modulus)
    texts = st.sampled_from(["max(3, sum(7,4))", "(+3 (%74))", "(%10 2)", "max(3,7)=3"])
    pieces = st.sampled_from([*"()(),, 1270%+Aé=e", "max(", "SUM (", "(med", "constructor("])

    @settings(max_examples=300)
    @given(texts, st.integers(0, 16), pieces, st.integers(0, 2))
    @example("(%10 2)", 0, "", 0)
    @example("max(3,7)=3", 0, "", 0)
    def check(text, at, piece, cut):
        text = text[:at] + piece + text[at + cut :]
        found = page.evaluate("(text) => understood(runOf(state.model), text)", text)
        try:
            tree, stated = parse_with_answer(text, modulus)
        except BadInput:
            tree = None
        if not isinstance(tree, listops.Node):
            assert found["error"]
            return
        assert found.get("right") == listops.equation(tree, task, with_steps=modulus == 10)
        is_wrong = stated not in (None, listops.evaluate(tree, task))
        assert ("not the right one" in found["remark"]) == is_wrong

    check()


def silent(sublayer, head=slice(None)):
    def tap(name, x):
        if name == f"blocks.{sublayer}":
            x = x.copy()
            x[:, :, head] = 0
        return x

    return tap


def pointed(text, layer, heads, choose):
    def tap(name, x):
        if name == f"blocks.{layer}.attn.weights":
            x = x.copy()
            for writer, operands in results(text):
                x[0, writer, heads] = np.arange(len(text)) == choose(operands, key=text.__getitem__)
        return x

    return tap


def test_each_way_to_break_a_model_is_a_tap(visit, lesson):
    text = listops.equation("(%(+381)9(/725))")
    tokens, rows = [listops.encode(text)], ALL3.model.parameters["token_embedding"]
    waves = np.fft.rfft(rows[:10], axis=0) * np.isin(range(6), [2, 5])[:, None]
    lost = np.pad(np.fft.irfft(waves, axis=0), ((0, 10), (0, 0)))
    taps = {
        "off-0.attn": silent("0.attn"),
        "off-1.ffn": silent("1.ffn"),
        "off-0.2": silent("0.attn.weights", 2),
        "drop-2 drop-5": lambda name, x: x - lost[tokens] if name == "embedding" else x,
        "point=0 at=smallest": pointed(text, 0, slice(None), min),
        "point=0.2 at=largest": pointed(text, 0, 2, max),
        "point=1.3 at=first": pointed(text, 1, 3, lambda places, key: places[0]),
        "point=1 at=last": pointed(text, 1, slice(None), lambda places, key: places[-1]),
    }
    page, whole = visit(lesson), ALL3.model.logits(tokens)[0]
    for controls, tap in taps.items():
        for name, _, option in (each.partition("=") for each in controls.split()):
            control = page.locator(f'[id="{name}"]')
            control.select_option(option) if option else control.click()
        theirs = ALL3.model.logits(tokens, tap)[0]
        assert np.abs(page.evaluate(LOGITS, text) - theirs).max() < 1e-4, controls
        assert np.abs(whole - theirs).max() > 0.1
        page.click("#mend")
        assert np.abs(page.evaluate(LOGITS, text) - whole).max() < 1e-4


def test_without_steps_a_pointer_chooses_among_all_digits(visit, kinds):
    page, model = visit(kinds[0], "model=letters&point=0&at=largest"), kinds[1]["letters"].model
    text = "s(+3(%Z4)B)=4e"

    def tap(name, x):
        if name.endswith(".weights"):
            x = x.copy()
            x[0, text.index("=")] = np.arange(len(text)) == text.index("Z")
        return x

    theirs = model.logits([listops.encode(text)], tap)[0]
    assert np.abs(page.evaluate(LOGITS, text) - theirs).max() < 1e-4


def test_every_view_follows_the_slider(visit, lesson):
    page, tests = visit(lesson, "ask=sum(7, 4, 9)"), lab.probes.test_set(ALL3, "all3", 200)
    assert [*ALL3.kept_models()] == page.evaluate("RUNS[0].stages.map((x) => x.step)")
    for step, move in (32_000, "End"), (1_600, "Home"), (3_200, "ArrowRight"):
        page.press("#stage", move)
        run = lab.load(ALL3.kept_models()[step])
        assert f"Step {step:,}" in page.inner_text("#rewinding")
        assert written(page) == run.ask("sum(7, 4, 9)")
        theirs, ours = lab.asking.scores(lab.asking.attempts(run, tests)), browser.scores(page)
        assert [*ours.values()] == pytest.approx(
            [100 * theirs[x] for x in ("accuracy", "exact")], abs=0.51
        )
        assert f"200 test expressions. Guessing gets {theirs['baseline']:.0%}" in page.inner_text(
            "#scores"
        )

        places, parts = lab.probes.components(run.model.parameters["token_embedding"][:10])
        dots = "all => all.map((x) => [x.cx.baseVal.value, x.cy.baseVal.value])"
        drawn = np.array(page.locator("figure:first-child circle").evaluate_all(dots))
        assert min(abs(np.corrcoef(drawn[:, i], places[:, i])[0, 1]) for i in (0, 1)) > 0.9999
        first, _, *others = map(int, re.findall(r"(\d+)%", page.inner_text("#planes")))
        expected = 100 * np.array([parts[:2].sum(), *codes.power(run.model, 10)])
        assert [first, *others] == pytest.approx(expected, abs=0.56)
    page.click("#stage")
    assert page.input_value("#stage") in ("9", "10")


def test_a_wave_lies_on_its_circle():
    turns = 2 * np.pi * 3 * np.arange(10) / 10
    circle = np.column_stack([np.cos(turns), np.sin(turns)])
    plane, _ = np.linalg.qr(np.random.default_rng(0).normal(size=(7, 2)))
    places, share = [*embeddings.circles(circle @ plane.T)][2]
    assert np.allclose(places, circle) and share == pytest.approx(1)


def test_a_token_shows_its_confidence_attention_and_guesses(visit, lesson):
    page, model = visit(lesson, "step=1600"), lab.load(ALL3.kept_models()[1600]).model
    page.locator("#equation label").nth(17).click()
    tokens, w = np.array([listops.encode(written(page))]), model.parameters
    sure = softmax(model.logits(tokens)[0], axis=1).max(axis=1)
    assert np.allclose(shares(page, "#equation .bar")[11 : tokens.size], sure[10:-1], atol=1e-4)
    seen = {name: x[0, 16] for name, x in model.activations(tokens[:, :17]).items()}
    weights = np.ravel([seen[f"blocks.{n}.attn.weights"] for n in (0, 1)])
    assert np.allclose(shares(page, ".head span"), weights, atol=1e-4)
    assert page.locator(".head code").first.text_content() == written(page)[:17]
    x = np.array([seen[name] for name in seen if name.endswith(("embedding", "middle", "output"))])
    x = (x - x.mean(axis=1, keepdims=True)) / np.sqrt(x.var(axis=1, keepdims=True) + 1e-5)
    p = softmax((x * w["ln_f.weight"] + w["ln_f.bias"]) @ w["head.weight"].T + w["head.bias"], 1)
    assert np.allclose(shares(page, ".guesses .bar"), -np.sort(-p)[:, :3].ravel(), atol=1e-4)
    guesses = "".join(page.locator(".guesses b").all_inner_texts())
    assert guesses == listops.decode(np.argsort(-p)[:, :3].ravel())


def test_typing_errors_are_named_at_the_field(visit, lesson):
    page = visit(lesson)
    for typed, words in {
        "": "Type an expression",
        "max(3, 12)": "0 to 9, not 12, at character 8",
        "max(3, sum(7, 4)": "never closed, at character 1",
        "3+4": "named before its operands, not put between them as “+” is, at character 2",
        "max 3 7": "“max” needs its operands in round brackets",
        "7": "A digit alone",
        "max(-1, 2)": "whole numbers",
        "max(3, 7)=x": "Only an answer",
        "prod(3, 4)": "“prod” is none of max, min, med, sum",
        "max(" * 900 + "1" + ")" * 900: "at most 62 tokens",
        MARKUP: "“<”",
    }.items():
        page.fill("#ask", typed)
        assert words in page.inner_text("#message") and not written(page)
        assert page.inner_text("#message").endswith("Try max(3, sum(7, 8))")
    for typed, words in {
        "min(3, 4)": "saw min",
        "max(1,2,3,4)": "than 3",
        "(+1(+2(+34)))": "deeper",
        "max(3,7)=3": "You typed the answer 3, which is not the right one",
    }.items():
        page.fill("#ask", typed)
        assert words in page.inner_text("#message") and ALL3.encode(written(page))
    page.fill("#ask", f"(+{'1' * 57})")
    assert "context is full" in page.inner_text("#verdict") and len(written(page)) == 63


def test_a_mistake_waits_for_the_scores_and_100_percent_means_all(visit, lesson):
    page = visit(lesson)
    at_once = "(ids) => ids.map((id) => ($(id).click(), $('message').textContent))"
    assert page.evaluate(at_once, ["model-1", "model-0", "mistake"])[-1].startswith("Looking")
    browser.scores(page)
    assert not page.inner_text("#message") and "first mistake" in page.inner_text("#verdict")

    page.evaluate(at_once, ["model-1", "model-0", "mistake", "example-0"])
    browser.scores(page)
    assert page.input_value("#ask") == "max(3, sum(7, 8))"
    assert page.evaluate("[0, 1, 199, 200].map((n) => percent(n / 200))") == [
        f"{n}%" for n in (0, 1, 99, 100)
    ]


def test_back_undoes_a_click_or_a_stretch_of_typing_or_sliding(visit, lesson):
    page, moments = visit(lesson), []

    def moment():
        return browser.scores(page), page.inner_text("main"), page.input_value("#ask")

    for act in [
        lambda: [page.fill("#ask", text) for text in ("sum(", "sum(9,", "sum(9, 4)")],
        lambda: [page.press("#stage", "ArrowLeft") for _ in range(3)],
        lambda: page.click("#proof-min"),
        lambda: page.click("#mend"),
    ]:
        moments.append(moment())
        act()
    for earlier in reversed(moments):
        page.evaluate("new Promise((done) => (onhashchange = () => done(), history.back()))")
        assert moment() == earlier


def test_a_proof_keeps_an_expression_that_its_model_knows(visit, lesson):
    page = visit(lesson, "ask=max(9, 2, 5)")
    page.click("#proof-min")
    assert written(page) == "s(+925)>2=2e"


def test_a_first_look_is_told_the_task_the_answer_and_the_colours(visit, lesson, kinds):
    page = visit(lesson, "step=1600&off=0.1,1.attn,1.ffn")
    for words in [
        "The task is arithmetic",
        "the larger of two",
        "The right answer is 5, since max(3, sum(7, 8)) = max(3, 5) = 5",
        "first mistake, in red",
        "The darker a token, the more attention",
        "the right token is blue",
    ]:
        assert words in page.inner_text("body")
    assert page.get_by_text("switched off").count() == 1 + 4 + 1
    page.click("#view-2")
    assert page.locator("[aria-current=true]").all_inner_texts() == ["Max"]
    assert "No earlier step" in page.inner_text("#rewinding") and "--" not in page.inner_text(
        "body"
    )
    assert "the smaller of two" in visit(kinds[0], "model=narrow").inner_text("#task")
    page = visit(kinds[0], "model=letters&ask=sum(30, 20)")
    assert "answer is 14, since sum(30, 20) = 14" in page.inner_text("#verdict")
    page = visit(kinds[0], "model=adding&ask=12+5=17")
    assert "add.txt" in page.inner_text("#task") and "is “17”" in page.inner_text("#verdict")
    assert not page.is_visible("#views")
    assert "+ is max-random" in visit(kinds[0], "model=odd&ask=(+12)").inner_text("#symbols")


def test_an_address_works_or_is_named(visit, lesson):
    early = written(visit(lesson, "step=1600"))
    for link in "model=sum-w48-l2-s8&drop=1#step=1600", "step=8000&step=1,600", "x%23step=1600":
        page = visit(lesson, link)
        assert written(page) == early and not page.inner_text("#complaint"), link
    for link, words in {
        "model=max&point=1": "no model “max”, but only all3, max-w12-l2-s0",
        "off=2.0,0.4&drop=6&stp=1600": "off=2.0 or off=0.4 or drop=6 or stp",
        "step=31900": "Step 31,900 was not kept",
    }.items():
        page = visit(lesson, link)
        assert words in page.inner_text("#complaint") and written(page).endswith("5=5e")

    once, twice = (visit(lesson, x).evaluate(LOGITS, "s(%37)>") for x in ("drop=1", "drop=1,1"))
    assert once == twice
    page, text = visit(lesson, "model=max-w12-l2-s0&off=1.0"), "s(+371)>7=7e"
    theirs = MAX.model.logits([listops.encode(text)], silent("1.attn.weights", 0))[0]
    assert np.abs(page.evaluate(LOGITS, text) - theirs).max() < 1e-4


def test_a_link_opens_on_its_moment(visit, lesson):
    usual, symbols = "max(2, sum(7, 4))", "(+2(%74))"
    for link in [f"ask={f(x)}" for x in (usual, symbols) for f in (str, quote)] + [
        urlencode({"ask": usual}),
        f"step=x&token=999&off=9.9&drop=0&point=7&at=constructor&ask={usual}",
    ]:
        assert written(visit(lesson, link)) == "s(+2(%74))>(+21)>2=2e", link
    page = visit(lesson)
    page.fill("#ask", "(%25(+31))")
    page.press("#stage", "ArrowLeft")
    for control in '[id="off-1.2"]', "#drop-3", "label:has(#token-5)":
        page.click(control)
    page.select_option("#point", "0.1")
    page.select_option("#at", "last")
    moment = browser.scores(page), page.inner_html("main")
    page = visit(lesson, page.evaluate("location.hash.slice(1)"))
    assert (browser.scores(page), page.inner_html("main")) == moment
    page.evaluate("location.hash = 'model=sum-w48-l2-s8&ask=sum(9, 9)'")
    page.wait_for_selector("#model-2:checked", state="attached")
    assert written(page) == SUM.ask("sum(9, 9)")


def test_the_keyboard_reaches_every_control_and_keeps_its_place(visit, lesson):
    page, reached = visit(lesson), []
    for _ in range(controls := page.locator("input:not([type=radio]), button, select").count() + 2):
        page.keyboard.press("Tab")
        reached.append(page.evaluate("document.activeElement.id"))
    assert len({*reached} - {""}) == controls
    for start, keys, state, end in [
        ("token-14", ["ArrowRight"] * 2, "token=16", "token-16"),
        ("drop-4", ["Space"], "drop=4", "drop-4"),
        ("point", ["ArrowDown"] * 2, "point=0.0", "point"),
        ("model-0", ["ArrowRight"] * 2, "model=sum", "model-2"),
        ("proof-min", ["Enter"], "model=max", "proof-min"),
    ]:
        page.focus(f"#{start}")
        for key in keys:
            page.keyboard.press(key)
        assert state in page.evaluate("location.hash")
        assert page.evaluate("document.activeElement.id") == end


def test_a_phone_needs_no_sideways_scrolling(visit, lesson, kinds):
    for path in lesson, kinds[0]:
        page = visit(path, "model=letters&ask=max(sum(1,2,3), max(4,5,6), med(7,8,9))", width=340)
        assert written(page) and page.evaluate("document.documentElement.scrollWidth") == 340


@pytest.mark.parametrize("width", [390, 1024, 1280])
def test_the_heads_do_not_wrap_and_the_columns_keep_their_titles(visit, lesson, width):
    page = visit(lesson, "token=19", width=width)
    lines = "all => all.map((x) => new Set([...x.children].map((each) => each.offsetTop)).size)"
    assert page.locator(".head code").evaluate_all(lines) == [1] * 8
    for title in "where each head attends", "its guesses so far":
        assert page.get_by_text(title).is_visible()


@pytest.mark.parametrize("in_training, now", [(1e-6, 1e-6), (1e-6, 1e-5), (1e-5, 1e-6)])
def test_edited_formulas_get_a_message_and_no_picture(visit, tmp_path, in_training, now):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(layers, "EPSILON", in_training)
        train(tmp_path / "run", dtype="float64")
        patch.setattr(layers, "EPSILON", now)
        output_of("explore", "--run", tmp_path / "run", "--out", tmp_path / "a.html", run=script)
    page = visit(tmp_path / "a.html")
    assert "edited formulas" in page.inner_text("body") and not page.is_visible("main")


def test_an_operation_that_the_page_lacks_gets_that_message(visit, tmp_path, monkeypatch):
    apply = listops.Task.apply
    monkeypatch.setattr(listops.Task, "apply", lambda *given: apply(*given[:2], given[2][:5]))
    monkeypatch.setattr(fingerprint, "edited", lambda *_, **__: [])
    lab.write_explorer([lab.load(train(tmp_path / "run", table_seed=35))], tmp_path / "a.html")
    assert visit(tmp_path / "a.html").is_visible("#fault")


def test_an_unfinished_run_and_a_bare_model_open(visit, stored, tmp_path):
    minigpt.save(MAX.model, bare := tmp_path / "bare.npz")
    output_of(
        "explore", "--run", stored / "begun", bare, bare, "--out", tmp_path / "a.html", run=script
    )
    page = visit(tmp_path / "a.html")
    assert "Step 20" in page.inner_text("#rewinding") and written(page)
    page.get_by_text("bare.npz (2)").click()
    page.fill("#ask", "max(3, 7, 1)")
    assert written(page) == "s(+371)>7=7e"


def test_the_page_stays_under_3_mb_and_holds_no_path(lesson, tmp_path):
    done = script("explore", "--run", *[explore.ALL3] * 3, "--out", out := tmp_path / "a.html")
    assert "one in 3 of the kept models" in done.stderr
    assert out.read_text("utf-8").count('"numbers":') == 3 * (1 + 19 // 3)
    assert max(x.stat().st_size for x in (lesson, out)) < 3e6
    assert str(ALL3.folder.parent) not in lesson.read_text("utf-8")


def test_what_no_page_can_hold_is_refused(tmp_path):
    for name, width in ("wide", 192), ("broken", 8):
        model = minigpt.GPT(minigpt.Config(20, 64, width, 2))
        model.parameters["head.bias"] = np.nan if name == "broken" else 0
        minigpt.save(model, tmp_path / name)
    before, out = contents(tmp_path), ("--out", tmp_path / "a.html")
    assert_refused(script("explore", "--run", tmp_path / "wide", *out), "wide is too large")
    assert_refused(script("explore", "--run", *[explore.SUM] * 9, *out), "3 MB")
    assert_refused(script("explore", "--run", tmp_path / "broken", *out), "broken", "not finite")
    assert_refused(script("explore", "--run", tmp_path, *out), "not a run's folder")
    assert_refused(script("explore", "--out", tmp_path / "wide"), ".html")
    assert contents(tmp_path) == before
