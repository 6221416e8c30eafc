// From what someone types to a question for the model. It reads as listops/parser.py does.

const SYMBOLS = /(?<open>\(\s*[^\s()0-9]?)|(?<number>[0-9A-Z])|\S/gu;
const WORDS = /(?<number>\d+|[A-Z]\b)|(?<open>\(\s*[a-zA-Z_]*|[a-zA-Z_]+\s*\()|[a-zA-Z_]+|\S/gu;
const SPACED_NUMBER = /(?<=\s)\d{2,}(?![0-9A-Z])|(?<![0-9A-Z])\d{2,}(?=\s)/;
// What may follow the expression: a prompt's last character, or steps and an answer.
const ENDING = /^(?:[>=]?|(?:>[^>=a-z]+)*=\s*(?<answer>[1-9]\d|[0-9A-Z])\s*e?)$/;

class BadInput extends Error {}

function fail(cause, index) {
  throw new BadInput(index === undefined ? `${cause}.` : `${cause}, at character ${index + 1}.`);
}

/** The digit for a number or a letter. */
function digitOf(run, piece, index) {
  const M = run.digits.length;
  const value = M > 10 && piece.length === 2 ? +piece : run.digits.indexOf(piece);
  return run.digits[value] ?? fail(`The numbers here are 0 to ${M - 1}, not ${piece}`, index);
}

/** Why this piece cannot stand after `last`. */
function strayCause(run, piece, last) {
  if (Object.hasOwn(run.task.symbols, piece.toLowerCase()))
    return `“${piece}” needs its operands in round brackets`;
  if (/[-+*/%×÷]/.test(piece) && /[\d)]$/.test(last))
    return `An operation is named before its operands, not put between them as “${piece}” is`;
  if (/[-.]/.test(piece)) return `Operands are whole numbers from 0 on, so have no “${piece}”`;
  return piece === ")" ? "This bracket closes nothing" : `“${piece}” has no meaning here`;
}

/** The expression in symbols, from max(3, 7), (max 3 7) or (+37). */
function parse(run, typed) {
  const { symbols, names, tables } = run.task;
  const text = typed.replace(/^(\s*)s(?=\s*\()/, "$1 ").split(/[>=]/)[0];
  const symbolic = /^\s*\(\s*[^\w\s(]/.test(text);
  const unclear = symbolic && run.digits.length > 10 && text.match(SPACED_NUMBER);
  if (unclear) fail(`${unclear[0]} could be one operand or several`, unclear.index);

  const open = []; // where each unclosed bracket stands
  let [result, last] = ["", ""];
  for (const { 0: piece, groups, index } of text.matchAll(symbolic ? SYMBOLS : WORDS)) {
    if ((groups.open || groups.number) && result && !open.length)
      fail("This stands outside any operation", index);
    if (groups.open) {
      const name = piece.replace(/[(\s]/g, "").toLowerCase();
      const symbol = Object.hasOwn(symbols, name) ? symbols[name] : name;
      const known = Object.keys(tables).map((each) => names[each]);
      if (!name) fail("A bracket has no operation", index);
      if (!Object.hasOwn(tables, symbol)) fail(`“${name}” is none of ${known.join(", ")}`, index);
      result += `(${symbol}`;
      open.push(index);
    } else if (groups.number) {
      result += digitOf(run, piece, index);
    } else if (piece === "," && open.length && !symbolic) {
      if (/[(,]$/.test(last)) fail("An operand is missing", index);
    } else if (piece === ")" && open.length) {
      if (last === "," || /\(.$/.test(result)) fail("An operand is missing", index);
      result += ")";
      open.pop();
    } else fail(strayCause(run, piece, last), index);
    last = piece;
  }
  if (open.length) fail("This bracket is never closed", open.pop());
  if (result.length === 1) fail("A digit alone leaves nothing to work out");
  return result;
}

/** The answer that is typed after the expression, if any is. */
function statedAnswer(run, typed) {
  const end = typed.search(/[>=]|$/);
  const ending = typed.slice(end).trimEnd().match(ENDING);
  if (!ending) fail("Only an answer, such as =1, may follow the expression", end);
  const { answer } = ending.groups;
  return answer && digitOf(run, answer, typed.lastIndexOf(answer));
}

/** The prompt, if the model can read it. */
function fitting(run, prompt) {
  const unknown = tokensOf(run, prompt).find((token) => !run.tokens.includes(token));
  if (unknown) fail(`The model has no token for “${unknown}”`);
  if (tokensOf(run, prompt).length > run.room)
    fail(`Too long: the model reads at most ${run.room} tokens`);
  return prompt;
}

/** A prompt, the right equation, and a remark if there is something odd about them. */
function expressionQuestion(run, typed) {
  if (/^\s*([>=]|$)/.test(typed)) fail("Type an expression");
  const [expression, stated] = [parse(run, typed), statedAnswer(run, typed)];
  const prompt = fitting(run, `s${expression}${run.task.steps ? ">" : "="}`);
  const [right, novel] = [equationOf(run, expression), unfamiliar(run, prompt)];
  const remarks = [];
  if (stated && stated !== answerOf(run, right))
    remarks.push(`You typed the answer ${inWords(run, stated)}, which is not the right one.`);
  if (novel) remarks.push(`This model never saw ${novel} in training.`);
  return { prompt, right, remark: remarks.join(" ") };
}

/** A prompt of a user's own task, and the right line if that is known. */
function exampleQuestion(run, typed) {
  if (/^\s*=?\s*$/.test(typed)) fail("Type a prompt");
  const start = run.separator.trimEnd(); // a typed line may lack the spaces that end a separator
  const line = typed.trim();
  const lacksSpaces = start && line.endsWith(start) && !line.includes(run.separator);
  const [question, completion] = parted(run, lacksSpaces ? line.slice(0, -start.length) : line);
  const prompt = fitting(run, joined(run, question, run.separator));
  const known = run.tests.find((each) => promptOf(run, each) === prompt);
  return { prompt, right: completion ? joined(run, prompt, completion, "\n") : known };
}

/** The question in the typed text, or else what is wrong with it. */
function understood(run, typed) {
  try {
    return (run.task ? expressionQuestion : exampleQuestion)(run, typed);
  } catch (error) {
    if (error instanceof BadInput) return { error: error.message };
    throw error;
  }
}
