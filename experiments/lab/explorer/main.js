// What each control does to the state, and what is drawn then.

let state; // { model, step, ask, token } and WHOLE's keys
let drawn; // the part of it that `showModel` last drew
let gesture; // the control that last changed it, if that is one which changes it bit by bit
let scoring = {}; // the scores that are shown, or on their way
let mistakes = 0; // how many have been asked for

/** A run's model at one of its steps, if the page computes it as Python does. */
function modelOf(run, step) {
  const stage = run.stages.find((each) => each.step === step);
  const solved = (right) => equationOf(run, expressionOf(run, right)) === right;
  return (stage.model ??= (!run.task || run.task.solved.every(solved)) && load(run, stage));
}

function followAddress() {
  const found = readAddress(location.hash);
  [state, gesture] = [found.state, undefined];
  render(found.complaint);
}

/** Back undoes one change, or a whole stretch of typing or sliding. */
function change(changes, control) {
  const before = addressOf(state);
  state = { ...state, ...changes };
  render();
  if (addressOf(state) === before) return;
  if (control && control === gesture) history.replaceState(null, "", addressOf(state));
  else history.pushState(null, "", addressOf(state));
  gesture = control;
}

/** Another model, whole. It keeps the expression if it has trained on such. */
function choose(run, otherwise, changes) {
  const { prompt, error } = understood(run, state.ask);
  const ask = error || unfamiliar(run, prompt) ? otherwise : state.ask;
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
    else scoring.afterwards?.();
  })();
}

/** Asks a test expression that the model fails, once all of them are scored. */
function askMistake(run) {
  const failed = scoring.results.filter(({ holds }) => !holds.exact);
  if (scoring.results.length < run.tests.length) {
    show("message", "Looking for one …");
    scoring.afterwards = () => askMistake(run);
  } else if (failed.length)
    change({ ask: typedOf(run, failed[mistakes++ % failed.length].right), token: 0 });
  else show("message", `It got all ${scoring.results.length} test expressions right.`);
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
    choose(run, `${operation}(${digits.join(", ")})`, model && broken(model));
  });
}

function showButtons(run) {
  const example = (ask, i) => button(`example-${i}`, ask, () => change({ ask, token: 0 }));
  const mistake = button("mistake", "one that it gets wrong", () => askMistake(run));
  show("examples", examplesOf(run).map(example), mistake);
  const mend = button("mend", "Mend", () => change(WHOLE));
  show("proofs", Object.entries(PROOFS).map(proofButton), mend);
}

/** Each view is a whole state, so it looks the same whatever came before. */
function viewButton([title, address], i) {
  const view = readAddress(address).state;
  const about = { id: `view-${i}`, value: addressOf(view), onclick: () => change(view) };
  return el("button", about, title);
}

/** Lets the model answer. After a typing error, the last answer stays, dimmed. */
function answer(model) {
  const { error, remark = "", ...question } = understood(model, state.ask);
  if ($("ask").value !== state.ask) $("ask").value = state.ask;
  $("ask").ariaInvalid = Boolean(error);
  show("message", error ? `${error} Try ${examplesOf(model)[0]}` : remark);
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
  showLook(model, found, state);
}

/** All that does not depend on the expression, so that a keystroke need not draw it. */
function showModel(run, model) {
  const choices = RUNS.map((each, i) => {
    const onchange = () => choose(each, examplesOf(each)[0]);
    const radio = input("radio", "model", i, { checked: each === run, onchange });
    const about = small(`${each.about}; ${count(each.parameters)} parameters`);
    return el("label", {}, radio, bold(each.name), about);
  });
  show("models", choices);
  show("task", taskInWords(run));
  $("fault").hidden = Boolean(model);
  for (const part of document.querySelectorAll("main, footer")) part.hidden = !model;
  if (!model) return;
  showButtons(run);
  showCurve(model);
  showSwitches(model, state, change);
  showDigits(model, state.drop);
  score(model);
}

function render(complaint = "") {
  const [run, focus] = [runOf(state.model), document.activeElement.id];
  const model = modelOf(run, state.step);
  const key = JSON.stringify({ ...state, ask: "", token: 0 });
  scoring.afterwards = null; // whoever waited for a mistake has moved on
  show("complaint", complaint);
  for (const view of viewButtons) view.ariaCurrent = view.value === addressOf(state);
  if (key !== drawn) showModel(run, model);
  drawn = key;
  if (model) answer(model);
  if (focus) $(focus)?.focus({ preventScroll: true }); // its element may have been drawn anew
}

const viewButtons = Object.entries(VIEWS).map(viewButton);
if (viewButtons.length) show("views", small("The lesson's views:"), viewButtons);
$("ask").oninput = ({ target }) => change({ ask: target.value, token: 0 }, target);
$("stage").oninput = ({ target }) =>
  change({ step: runOf(state.model).stages[target.value].step }, target);
addEventListener("hashchange", followAddress);
followAddress();
