// The views that are text. It reaches the page only through `append`, so never becomes markup.

const SVG = ["svg", "circle", "polyline", "text"];
const $ = (id) => document.getElementById(id);
/** 100% means all. */
const percent = (share) => `${share < 1 ? Math.min(99, Math.round(100 * share)) : 100}%`;
const count = (number) => number.toLocaleString("en");
const visible = (token = "") => ({ "\n": "↵", " ": "␣", "\t": "⇥" })[token] ?? token;

/** An element. An attribute is a handler if it is a function, and is left out if it is false. */
function el(tag, attributes, ...children) {
  const space = SVG.includes(tag) ? "2000/svg" : "1999/xhtml";
  const element = document.createElementNS(`http://www.w3.org/${space}`, tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element[name] = value;
    else if (value !== false) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity));
  return element;
}

const show = (id, ...children) => $(id).replaceChildren(...children.flat(Infinity));
const small = (...children) => el("small", {}, children);
const bold = (...children) => el("b", {}, children);
const bar = (share) => el("span", { class: "bar", style: `--share: ${share}` });
const button = (id, text, onclick) => el("button", { id, onclick }, text);
const input = (type, name, which, more) =>
  el("input", { type, name, id: `${name}-${which}`, ...more });

/** The right equation, over the model's. `wrong` is the place of the first mistake. */
function showEquation(model, { prompt, right, text, seen, wrong, token }, choose) {
  const columns = range(Math.min(Math.max(right.length, text.length), model.room + 1)).map((at) => {
    const kind = at < prompt.length ? "given" : at === wrong ? "wrong" : "";
    const written = at >= prompt.length && at < text.length;
    const p = written ? Math.max(...softmaxForward(seen[at - 1].get("logits"))) : 0;
    const title = [`token ${at}:`, visible(text[at]), written ? percent(p) : "", kind].join(" ");
    const state = { checked: at === token, disabled: !at || !text[at], onchange: () => choose(at) };
    const radio = input("radio", "token", at, { ...state, "aria-label": title });
    const rows = [el("span", {}, visible(right[at])), bold(visible(text[at])), bar(p)];
    return el("label", { class: kind, title }, radio, rows);
  });
  show("equation", el("div", {}, small("right"), small("model"), small("sure")), columns);
}

function showVerdict(model, found) {
  const verdict = el("b", { class: found.wrong < 0 ? "" : "bad" }, verdictInWords(model, found));
  show("verdict", el("div", {}, solutionInWords(model, textOf(model, found.right))), verdict);
  show("symbols", symbolsInWords(model, found.prompt));
  show("written", textOf(model, found.text).replace(/\n$/, ""));
}

/** One pass, from the token before the chosen one: each head's attention, and the guesses. */
function showLook(model, { prompt, right, text, seen, token }, { off }) {
  const [found, read] = [seen[token - 1], text.slice(0, token)];
  const operands = operandsAfter(model, read.join(""));

  function guesses(name) {
    const p = softmaxForward(logitsOf(found.get(name), model.w));
    const likeliest = range(p.length).sort((a, b) => p[b] - p[a]);
    return likeliest.slice(0, 3).map((i) => {
      const about = { class: model.tokens[i] === right[token] && "right" };
      return el("span", about, bold(visible(model.tokens[i])), percent(p[i]), bar(p[i]));
    });
  }

  function head(n, weights, h) {
    const title = small(`head ${h}`);
    if (off.includes(`${n}.${h}`) || off.includes(`${n}.attn`))
      return el("div", { class: "head" }, title, el("i", {}, "switched off"));
    const shaded = read.map((each, at) => {
      const kind = `${operands.includes(at) ? "operand" : ""} ${weights[at] > 0.6 ? "dark" : ""}`;
      const about = { class: kind, style: `--share: ${weights[at]}`, title: percent(weights[at]) };
      return el("span", about, visible(each));
    });
    return el("div", { class: "head" }, title, el("code", {}, shaded));
  }

  function line(title, heads, third) {
    const columns = [el("div", {}, heads), el("div", { class: "guesses" }, third)];
    return el("div", { class: "sublayer" }, el("span", {}, title), columns);
  }

  const lines = [line("", small("where each head attends"), small("its guesses so far"))];
  lines.push(line("embedding", [], guesses("embedding")));
  for (const n of range(model.config.layers)) {
    const heads = found.get(`blocks.${n}.attn.weights`).map((weights, h) => head(n, weights, h));
    const ffn = off.includes(`${n}.ffn`) ? el("i", {}, "switched off") : [];
    lines.push(line(`layer ${n} attention`, heads, guesses(`blocks.${n}.middle`)));
    lines.push(line(`layer ${n} feed-forward`, ffn, guesses(`blocks.${n}.output`)));
  }
  show("look", lines);
  const how = token < prompt.length ? "What it expected in place of " : "How it came to write ";
  const key = [", layer by layer. The darker a token, the more attention a head pays to it."];
  if (operands.length) key.push(" The operands are underlined in orange.");
  if (right[token]) key.push(" Among the guesses, the right token is blue.");
  show("looking", how, bold(visible(text[token])), key);
}

function showSwitches(model, state, change) {
  function box(key, name, label) {
    const checked = !state[key].includes(name);
    const toggled = checked ? [...state[key], name] : state[key].filter((x) => x !== name);
    const onchange = () => change({ [key]: toggled });
    return el("label", {}, input("checkbox", key, name, { checked, onchange }), label);
  }

  function menu(id, options) {
    const option = ([value, text]) => el("option", { value, selected: value === state[id] }, text);
    const onchange = ({ target }) => change({ [id]: target.value });
    return el("select", { id, onchange, "aria-label": id }, options.map(option));
  }

  const [lines, targets] = [[], [["", "no layer"]]];
  for (const n of range(model.config.layers)) {
    const heads = range(model.config.heads);
    const attention = box("off", `${n}.attn`, "attention");
    lines.push([`layer ${n}`, attention, box("off", `${n}.ffn`, "feed-forward")]);
    lines.push(["its heads", ...heads.map((h) => box("off", `${n}.${h}`, h))]);
    targets.push([`${n}`, `layer ${n}`]);
    targets.push(...heads.map((h) => [`${n}.${h}`, `layer ${n}, head ${h}`]));
  }
  lines.push(["frequency", ...frequencies(model).map((k) => box("drop", k, k))]);
  const operands = Object.keys(POINTERS).map((name) => [name, `${name} operand`]);
  if (model.task) lines.push(["point", menu("point", targets)], ["at the", menu("at", operands)]);
  const group = ([title, ...inputs]) =>
    inputs.length ? el("div", { role: "group", "aria-label": title }, small(title), inputs) : [];
  show("switches", lines.map(group));
}

/** The share of the test equations so far for which each thing holds. */
function showScores(model, state, results) {
  const titles = { right: "right answer", exact: "every token right" };
  titles.pointed = `answers with the ${state.at}`;
  const holding = (name) => sum(results.map(({ holds }) => holds[name]));
  const share = (name) => holding(name) / results.length;
  const score = (name) => [
    el("span", {}, titles[name] ?? `right ${name}`),
    bar(share(name)),
    el("b", { id: `score-${name.replace(" ", "-")}` }, percent(share(name))),
  ];
  const isBusy = results.length < model.tests.length;
  const about = `On ${results.length} test expressions. Guessing gets ${percent(model.baseline)}.`;
  show("scores", Object.keys(results[0].holds).map(score), small(about));
  show("summary", `${holding("right")} of ${results.length} right${isBusy ? " so far" : ""}`);
  $("scores").ariaBusy = isBusy;
}
