// The state, which lives in the URL, and what each control does to it.

let state; // { model, step, ask, token } and WHOLE's keys
let drawn; // the part of it that `showModel` last drew
let scoring = {}; // the scores that are shown, or on their way
let mistakes = 0; // how many have been asked for

const runOf = (name) => RUNS.find((run) => run.name === name) ?? RUNS[0];

/** A run's model at the step nearest to this one, if the page computes it as Python does. */
function modelOf(run, step) {
  const stage = run.stages[argmax(run.stages.map((each) => -Math.abs(each.step - step)))];
  const solved = (right) => equationOf(run, expressionOf(run, right)) === right;
  return (stage.model ??= (!run.task || run.task.solved.every(solved)) && load(run, stage));
}

/** A test equation as someone would type it. */
function typedOf(run, right) {
  return run.task ? inWords(run, expressionOf(run, right)) : promptOf(run, right);
}

/** A worked example, if the model has trained on such, and test expressions of three lengths. */
function examplesOf(run) {
  const sorted = [...run.tests].sort((a, b) => a.length - b.length);
  const picks = [0.1, 0.5, 0.8].map((share) => sorted[Math.floor(share * sorted.length)]);
  if (run.task) {
    const symbols = Object.keys(run.task.operations);
    const [a, b, c] = [3, 7, 8].map((x) => run.digits[x % run.digits.length]);
    const worked = `s(${symbols[0]}${a}(${symbols.at(-1)}${b}${c}))>`;
    if (!unfamiliar(run, worked)) picks[0] = worked;
  }
  return [...new Set(picks.map((right) => typedOf(run, right)))];
}

/** The question in the typed text, or else what is wrong with it. */
function understood(run, typed) {
  try {
    return questionOf(run, typed);
  } catch (error) {
    if (error instanceof BadInput) return { error: error.message };
    throw error;
  }
}

/** In a link that was typed, + % and & may be operations, so an expression has several readings. */
function readAddress() {
  const pairs = location.hash.slice(1).split(/&(?=[a-z]+=)/);
  const raw = Object.fromEntries(pairs.map((pair) => pair.split(/=(.*)/s)));
  const escaped = (text) => text.replace(/[+&]/g, encodeURIComponent);
  const decoded = (text = "") => new URLSearchParams(`x=${escaped(text)}`).get("x"); // never throws
  const run = runOf(decoded(raw.model));
  const { layers, heads } = run.config;
  const parts = (...names) => range(layers).flatMap((n) => names.map((name) => `${n}${name}`));
  const single = range(heads > 1 ? heads : 0).map((h) => `.${h}`);
  const among = (key, known) => known.filter((x) => decoded(raw[key]).split(",").includes(x));
  const readings = [decoded(raw.ask), raw.ask, decoded(raw.ask?.replaceAll("+", " "))];
  const ask = raw.ask && (readings.find((x) => !understood(run, x).error) ?? readings[0]);
  state = {
    model: run.name,
    step: /^\d+$/.test(raw.step) ? +raw.step : run.step,
    ask: ask ?? examplesOf(run)[0],
    token: parseInt(raw.token) || 0,
    off: among("off", parts(".attn", ".ffn", ...single)),
    drop: among("drop", frequencies(run)),
    point: (run.task && among("point", parts("", ...single))[0]) || "",
    at: among("at", Object.keys(POINTERS))[0] ?? WHOLE.at,
  };
  render();
}

function change(changes) {
  state = { ...state, ...changes };
  render();
  const kept = Object.entries({ ...state, token: state.token || "", at: state.point && state.at });
  const pairs = kept.filter(([key, value]) => key === "ask" || `${value}`);
  const encoded = (value) => encodeURIComponent(value).replaceAll("%2C", ",");
  history.replaceState(null, "", "#" + pairs.map(([key, x]) => `${key}=${encoded(x)}`).join("&"));
}

/** Another model, whole. It keeps the expression if it has trained on such. */
function choose(run, changes) {
  const { prompt, error } = understood(run, state.ask);
  const ask = error || unfamiliar(run, prompt) ? examplesOf(run)[0] : state.ask;
  change({ model: run.name, step: run.step, ask, token: 0, ...WHOLE, ...changes });
}

/** Scores a few equations at a time, so that the page answers meanwhile. */
function score(model) {
  clearTimeout(scoring.timer);
  const [results, left] = [[], tested(model, state)];
  scoring = { results };
  (function some() {
    const start = performance.now();
    do results.push(left.next().value);
    while (results.length < model.tests.length && performance.now() < start + 15);
    showScores(model, state, results);
    if (results.length < model.tests.length) scoring.timer = setTimeout(some);
  })();
}

/** A proof is tried on the best of the runs that have its operation among the fewest others. */
function proofButton([name, { title, operation, fits, broken }]) {
  const own = (run) => Object.values(run.task?.operations ?? {});
  const able = RUNS.filter((run) => own(run).includes(operation) && fits(run));
  const accuracy = (run) => run.curves[0]?.points.at(-1)[1] ?? 0;
  const [run] = able.sort((a, b) => own(a).length - own(b).length || accuracy(b) - accuracy(a));
  if (!run) return [];
  const digits = [3, 7, 1].slice(0, run.task.reach?.most).map((x) => x % run.digits.length);
  return button(`proof-${name}`, title(run), () => {
    const model = modelOf(run, run.step);
    choose(run, model && { ask: `${operation}(${digits.join(", ")})`, ...broken(model) });
  });
}

function showButtons(run) {
  const ask = (text) => change({ ask: text, token: 0 });
  function mistake() {
    const failed = scoring.results.filter(({ holds }) => !holds.exact);
    if (failed.length) ask(typedOf(run, failed[mistakes++ % failed.length].right));
    else show("message", `It got all ${scoring.results.length} right.`);
  }
  const examples = examplesOf(run).map((text, i) => button(`example-${i}`, text, () => ask(text)));
  show("examples", examples, button("mistake", "one that it gets wrong", mistake));
  const mend = button("mend", "Mend", () => change(WHOLE));
  show("proofs", Object.entries(PROOFS).map(proofButton), mend);
}

/** Lets the model answer. After a typing error, the last answer stays, dimmed. */
function answer(model) {
  const { error, ...question } = understood(model, state.ask);
  const novel = !error && unfamiliar(model, question.prompt);
  if ($("ask").value !== state.ask) $("ask").value = state.ask;
  $("ask").ariaInvalid = Boolean(error);
  show("message", error ?? (novel ? `This model never saw ${novel} in training.` : ""));
  for (const view of document.querySelectorAll(".answer")) view.inert = Boolean(error);
  if (error) return show("written");

  const { text, seen } = attempt(model, tapFor(model, state), question.prompt, question.right);
  const [prompt, right] = [question.prompt, question.right ?? ""].map((x) => tokensOf(model, x));
  const wrong = text.findIndex((token, at) => right.length && token !== right[at]);
  const result = text.findIndex((_, at) => operandsAfter(model, text.slice(0, at).join("")).length);
  const token = [state.token, wrong, result, prompt.length].find((at) => at > 0 && text[at]);
  const found = { prompt, right, text, seen, wrong, token };
  showEquation(model, found, (token) => change({ token }));
  showVerdict(model, found);
  showLook(model, found);
}

/** All that does not depend on the expression, so that a keystroke need not draw it. */
function showModel(run, model) {
  const choices = RUNS.map((each, i) => {
    const onchange = () => choose(each);
    const radio = input("radio", "model", i, { checked: each === run, onchange });
    const about = small(`${each.about}; ${count(each.parameters)} parameters`);
    return el("label", {}, radio, bold(each.name), about);
  });
  show("models", choices);
  $("fault").hidden = Boolean(model);
  for (const part of document.querySelectorAll("main, footer")) part.hidden = !model;
  if (!model) return;
  showButtons(run);
  showCurve(model);
  showSwitches(model, state, change);
  showDigits(model, state.drop);
  score(model);
}

function render() {
  const [run, focus] = [runOf(state.model), document.activeElement.id];
  const model = modelOf(run, state.step);
  const key = JSON.stringify({ ...state, ask: "", token: 0 });
  if (key !== drawn) showModel(run, model);
  drawn = key;
  if (model) answer(model);
  if (focus) $(focus)?.focus({ preventScroll: true }); // its element may have been drawn anew
}

$("ask").oninput = ({ target }) => change({ ask: target.value, token: 0 });
$("stage").oninput = ({ target }) => change({ step: runOf(state.model).stages[target.value].step });
addEventListener("hashchange", readAddress);
readAddress();
