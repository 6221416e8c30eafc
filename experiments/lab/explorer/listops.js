// Expressions and their right equations. A model reads max(3, sum(7, 4)) as s(+3(%74))>.

const FLAT = /\((.)([0-9A-Z]+)\)/; // its first match is the operation that the next step solves
// The pieces of a typed text, as in listops/parser.py.
const SYMBOLS = /(?<open>\(\s*[^\s()0-9]?)|(?<number>[0-9A-Z])|\S/gu;
const WORDS = /(?<number>\d+|[A-Z]\b)|(?<open>\(\s*[a-zA-Z_]*|[a-zA-Z_]+\s*\()|[a-zA-Z_]+|\S/gu;

class BadInput extends Error {}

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

/** s(%12(%34))>(%127)>0=0e for (%12(%34)). `rule` may stand in for the task's operations. */
function equationOf(run, expression, rule = apply) {
  const values = (digits) => [...digits].map((digit) => run.digits.indexOf(digit));
  const solved = (_, symbol, digits) => run.digits[rule(run, symbol, values(digits))];
  const chain = [expression];
  while (FLAT.test(chain.at(-1))) chain.push(chain.at(-1).replace(FLAT, solved));
  return `s${run.task.steps ? chain.join(">") : expression}=${chain.at(-1)}e`;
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

/** The expression in symbols, from max(3, 7), (max 3 7) or (+37). */
function parse(run, typed) {
  const { symbols, names, tables } = run.task;
  const M = run.digits.length;
  const text = typed.replace(/^(\s*)s(?=\s*\()/, "$1 ").split(/[>=]/)[0];
  const symbolic = /^\s*\(\s*[^\w\s(]/.test(text);
  const open = []; // where each unclosed bracket stands
  let [result, last] = ["", ""];
  for (const { 0: piece, groups, index } of text.matchAll(symbolic ? SYMBOLS : WORDS)) {
    const fail = (cause) => {
      throw new BadInput(`${cause}, at character ${index + 1}.`);
    };
    if (result && !open.length) fail("There is more text after the end");
    if (groups.open) {
      const name = piece.replace(/[(\s]/g, "").toLowerCase() || fail("A bracket has no operation");
      const symbol = Object.hasOwn(symbols, name) ? symbols[name] : name;
      const known = Object.keys(tables).map((each) => names[each]);
      if (!Object.hasOwn(tables, symbol)) fail(`“${name}” is none of ${known.join(", ")}`);
      result += `(${symbol}`;
      open.push(index);
    } else if (groups.number && open.length) {
      if (symbolic && M > 10 && /\s\d\d/.test(text.slice(index - 1, index + 2)))
        fail("This could be one operand or two");
      const value = M > 10 && piece.length === 2 ? +piece : run.digits.indexOf(piece);
      result += run.digits[value] ?? fail(`Operands are 0 to ${M - 1}, not ${piece}`);
    } else if (piece === "," && open.length && !symbolic) {
      if (/[(,]$/.test(last)) fail("An operand is missing");
    } else if (piece === ")" && open.length) {
      if (last === "," || /\(.$/.test(result)) fail("An operand is missing");
      result += ")";
      open.pop();
    } else fail(`Unexpected “${piece}”`);
    last = piece;
  }
  if (open.length) throw new BadInput(`Close the bracket opened at character ${open.pop() + 1}.`);
  return result;
}

/** What the typed text asks: a prompt, and the right equation if that is known. */
function questionOf(run, typed) {
  const fitting = (prompt) => {
    const unknown = tokensOf(run, prompt).find((token) => !run.tokens.includes(token));
    if (unknown) throw new BadInput(`The model has no token for “${unknown}”.`);
    if (tokensOf(run, prompt).length <= run.room) return prompt;
    throw new BadInput(`Too long: the model reads at most ${run.room} tokens.`);
  };
  if ((run.task ? /^\s*([>=]|$)/ : /^\s*=?\s*$/).test(typed)) throw new BadInput("Type an expression, or pick an example.");
  if (run.task) {
    const expression = parse(run, typed);
    const prompt = fitting(`s${expression}${run.task.steps ? ">" : "="}`);
    return { prompt, right: equationOf(run, expression) };
  }
  const start = run.separator.trimEnd(); // a typed line may lack the spaces that end a separator
  const line = typed.trim();
  const lacksSpaces = start && line.endsWith(start) && !line.includes(run.separator);
  const [question, completion] = parted(run, lacksSpaces ? line.slice(0, -start.length) : line);
  const prompt = fitting(joined(run, question, run.separator));
  const known = run.tests.find((each) => promptOf(run, each) === prompt);
  return { prompt, right: completion ? joined(run, prompt, completion, "\n") : known };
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
