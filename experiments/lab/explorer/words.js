// What the page says of a task and of an answer, to a reader who knows neither.

const listed = (words) => new Intl.ListFormat("en-GB").format(words);

/** What an operation does, where its name does not say. */
function meaningOf(run, [symbol, name]) {
  const M = run.digits.length;
  const remainder = M === 10 ? "keeps only its last digit" : `is taken mod ${M}`;
  const ofTwo = apply(run, symbol, [0, 1]) ? "larger" : "smaller";
  const meanings = {
    med: `The median, med, is the middle one, or the ${ofTwo} of two.`,
    sum: `A sum ${remainder}.`,
    prod: `A product, prod, ${remainder}.`,
    nadd: `In nadd, they are added and subtracted in turn, mod ${M}.`,
    table: "A table gives the result for two numbers, and more are taken from the left.",
  };
  if (name.endsWith("-random")) return `In ${name}, a random order or table takes over.`;
  return meanings[name] ?? [];
}

function taskInWords(run) {
  if (!run.task)
    return `This model has learned from the lines of ${run.about}. Given the start of a line, up to
      “${visible(run.separator)}”, it must write the rest.`;
  const [names, M] = [Object.values(run.task.operations), run.digits.length];
  const how = run.task.steps ? "one operation at a time" : "at once";
  const task = `The task is arithmetic on the numbers 0 to ${M - 1}. This model was trained to work
    out nested expressions with ${listed(names)}, ${how}.`;
  const meanings = Object.entries(run.task.operations).flatMap((each) => meaningOf(run, each));
  return [task, ...meanings].join(" ");
}

/** What the symbols in this prompt stand for. */
function symbolsInWords(run, prompt) {
  if (!run.task) return "";
  const symbols = Object.keys(run.task.tables).filter((symbol) => prompt.includes(symbol));
  const key = symbols.map((x) => `${x} is ${run.task.operations[x] ?? run.task.names[x]}`);
  if (run.digits.length > 10) key.push("A is 10");
  if (run.task.steps) key.push("> starts a step");
  return `In the model's tokens, ${key.join(", ")}, s is the start and e is the end.`;
}

/** The right answer, with the steps to it: max(3, sum(7, 8)) = max(3, 5) = 5 */
function solutionInWords(run, right) {
  if (!right) return "To compare, type the right completion after the prompt.";
  const answer = answerInWords(run, right);
  if (!run.task) return `The right answer is ${answer}.`;
  const steps = stepsOf(run, expressionOf(run, right)).map((step) => inWords(run, step));
  return `The right answer is ${answer}, since ${steps.join(" = ")}.`;
}

function answerInWords(run, equation) {
  const answer = answerOf(run, equation)?.trim() ?? "";
  return run.task && run.digits.includes(answer) ? inWords(run, answer) : answer && `“${answer}”`;
}

/** How the model did. `wrong` is the place of its first mistake. */
function verdictInWords(model, { right, text, wrong }) {
  const [ours, theirs] = [text, right].map((tokens) => answerInWords(model, textOf(model, tokens)));
  const sentences = [];
  if (wrong >= 0) {
    const allTheSame = ours === theirs ? " all the same" : "";
    sentences.push(`The model answers ${ours || "nothing"}${allTheSame}.`);
    sentences.push(`Its first mistake, in red, is “${visible(text[wrong])}”`);
    sentences.push(`for “${visible(right[wrong])}”.`);
  } else if (text.length === right.length) sentences.push("The model gets every token right.");
  if (text.length > model.room && text.at(-1) !== model.end) sentences.push("Its context is full.");
  return sentences.join(" ");
}
