// Expressions and their right equations. A model reads max(3, sum(7, 4)) as s(+3(%74))>.

const FLAT = /\((.)([0-9A-Z]+)\)/; // its first match is the operation that the next step solves

/** The value of one operation. All but two fold their table from the left. */
function apply(run, symbol, operands) {
  const M = run.digits.length;
  const pair = (a, b) => run.task.tables[symbol][M * a + b];
  if (symbol === "&") return operands.reduce((total, x, i) => (total + (i % 2 ? M - x : x)) % M);
  if (symbol !== "/") return operands.reduce(pair);
  // The median of two tells their order, and from which end to count.
  const ranked = [...operands].sort((a, b) => (a === b ? 0 : pair(a, b) === a ? 1 : -1));
  return ranked[Math.floor(ranked.length / 2)];
}

/** (%12(%34)), (%127) and 0 for (%12(%34)). `rule` may stand in for the task's operations. */
function stepsOf(run, expression, rule = apply) {
  const values = (digits) => [...digits].map((digit) => run.digits.indexOf(digit));
  const solved = (_, symbol, digits) => run.digits[rule(run, symbol, values(digits))];
  const steps = [expression];
  while (FLAT.test(steps.at(-1))) steps.push(steps.at(-1).replace(FLAT, solved));
  return steps;
}

/** s(%12(%34))>(%127)>0=0e for (%12(%34)) */
function equationOf(run, expression) {
  const steps = stepsOf(run, expression);
  return `s${run.task.steps ? steps.join(">") : expression}=${steps.at(-1)}e`;
}

/** What stands before and after an example's separator, as in lab/data/examples.py. */
function parted(run, line) {
  const spaced = ` ${run.separator} `;
  const separator = run.words && line.includes(spaced) ? spaced : run.separator;
  const [question, ...rest] = line.split(separator);
  return [question, rest.join(separator)];
}

/** These parts as one text. Between words stands one space. */
const joined = (run, ...parts) => textOf(run, parts.flatMap((part) => tokensOf(run, part)));
const promptOf = (run, equation) =>
  run.task ? equation.match(/^.*?[>=]/)[0] : joined(run, parted(run, equation)[0], run.separator);
const expressionOf = (run, equation) => promptOf(run, equation).slice(1, -1);
const answerOf = (run, equation) =>
  run.task ? equation.match(/=(.)/)?.[1] : parted(run, equation)[1];

/** If a result is due after this text, the places of its operands. Without steps, of all digits. */
function operandsAfter(run, text) {
  if (!run.task || text.slice(0, -1).includes("=")) return [];
  if (!run.task.steps)
    return text.endsWith("=") ? [...text.matchAll(/[0-9A-Z]/g)].map((digit) => digit.index) : [];
  const [, before = "", written] = text.match(/[s>]([^s>]*)>([^>=]*)$/) ?? [];
  const flat = before.match(FLAT);
  if (!flat || flat.index !== written.length) return [];
  return range(flat[2].length).map((i) => text.length - before.length + 1 + i);
}

/** max(3, sum(7, 4)) for (+3(%74)) */
function inWords(run, expression) {
  const word = (_, symbol, digit) => (symbol ? `${run.task.names[symbol]}(` : parseInt(digit, 36));
  const spaced = expression.replace(/(?<=[0-9A-Z)])(?=[0-9A-Z(])/g, ", ");
  return spaced.replace(/\((.)|([A-Z])/g, word);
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

/** One way in which a prompt is unlike all that the model trained on, if there is any. */
function unfamiliar(run, prompt) {
  if (!run.task?.reach) return "";
  const { symbols, depth, fewest, most } = run.task.reach;
  for (let level = 1; FLAT.test(prompt); level++) {
    for (const [, symbol, { length }] of prompt.matchAll(new RegExp(FLAT, "g"))) {
      if (!symbols.includes(symbol)) return run.task.names[symbol];
      if (length < fewest) return `fewer than ${fewest} operands`;
      if (length > most) return `more than ${most} operands`;
    }
    if (level > depth) return `nesting deeper than ${depth}`;
    prompt = prompt.replace(new RegExp(FLAT, "g"), "0");
  }
  return "";
}
