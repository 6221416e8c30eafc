// Breaking a model with a tap, and scoring what is left. `broken` is part of the page's state:
//   off    heads and sublayers whose output is 0, as ["1.0", "0.attn", "0.ffn"]
//   drop   frequencies that the digits' embeddings lose, as ["1", "5"]
//   point  a layer "1" or a head "1.0" that attends only to the operand named by `at`
const WHOLE = { off: [], drop: [], point: "", at: "smallest" };

/** Which operand to attend to, given their values. */
const POINTERS = {
  smallest: (values) => argmax(values.map((x) => -x)),
  largest: (values) => argmax(values),
  first: () => 0,
  last: (values) => values.length - 1,
};

const frequencies = (run) => range(Math.floor(run.digits.length / 2)).map((i) => `${i + 1}`);

/** The projection onto frequency k, between digits that lie `gap` apart. M/2 has no sine. */
const wave = (M, k, gap) => ((2 * k === M ? 1 : 2) * Math.cos((2 * Math.PI * k * gap) / M)) / M;

/** (M, C): the part of each digit's embedding that lies in these frequencies. */
function wavesOf(model, frequencies) {
  const [M, C] = [model.digits.length, model.config.width];
  const rows = model.digits.map((x) => row(model.w.token_embedding, model.tokens.indexOf(x), C));
  const weights = range(M).map((gap) => sum(frequencies.map((k) => wave(M, +k, gap))));
  const part = (x, i) => sum(rows.map((other, y) => weights[Math.abs(x - y)] * other[i]));
  return range(M).map((x) => range(C).map((i) => part(x, i)));
}

/** A tap for `generate`, which also hands it the text that has been read. */
function tapFor(model, { off, drop, point, at }) {
  const lost = wavesOf(model, drop);
  const silent = new Set(off.map((name) => `blocks.${name}`));

  function attention(p, layer, head, text) {
    if (off.includes(`${layer}.${head}`)) return p.map(() => 0);
    if (point !== layer && point !== `${layer}.${head}`) return p;
    const places = operandsAfter(model, text.join(""));
    const chosen = places[POINTERS[at](places.map((place) => model.digits.indexOf(text[place])))];
    return places.length ? p.map((_, place) => +(place === chosen)) : p;
  }

  return (name, x, text) => {
    if (name === "embedding") {
      const part = lost[model.digits.indexOf(text.at(-1))];
      return part ? x.map((each, i) => each - part[i]) : x;
    }
    if (name.endsWith(".weights"))
      return x.map((p, h) => attention(p, name.split(".")[1], h, text));
    return silent.has(name) ? x.map(() => 0) : x;
  };
}

/** As in Python, a model may write twice as much as it should, and 8 tokens more. */
function attempt(model, tap, prompt, right) {
  const length = (text) => tokensOf(model, text).length;
  const limit = right ? 2 * length(right) - length(prompt) + 8 : Infinity;
  return generate(model, prompt, limit, tap);
}

/** The divisors of the modulus, other than 1 and itself, largest first. */
function divisors({ digits: { length: M } }) {
  return range(M)
    .filter((d) => d > 1 && M % d === 0)
    .reverse();
}

/** Each test equation in turn, with what holds of the model's attempt at it. */
function* tested(model, broken) {
  const tap = tapFor(model, broken);
  const pointed = (run, symbol, values) => values[POINTERS[broken.at](values)];
  for (const right of model.tests) {
    const prompt = promptOf(model, right);
    const written = textOf(model, attempt(model, tap, prompt, right).text);
    const answer = answerOf(model, written);
    const holds = { right: answer === answerOf(model, right), exact: written === right };
    if (broken.point)
      holds.pointed = answer === stepsOf(model, expressionOf(model, right), pointed).at(-1);
    if (broken.drop.length && model.task?.operations["%"]) {
      const [ours, theirs] = [answer, right.at(-2)].map((digit) => model.digits.indexOf(digit));
      for (const d of divisors(model)) holds[`mod ${d}`] = ours >= 0 && (ours - theirs) % d === 0;
    }
    yield { right, holds };
  }
}

/** The lesson's two experiments: an operation, and how to break a model that has it. */
const PROOFS = {
  min: {
    title: () => "Turn max into min",
    operation: "max",
    fits: () => true,
    /** Points the layer that obeys best on a few test equations. */
    broken(model) {
      const few = { ...model, tests: model.tests.slice(0, 10) };
      const pointing = (layer) => ({ ...WHOLE, point: `${layer}`, at: "smallest" });
      const obeyed = (layer) => sum([...tested(few, pointing(layer))].map((x) => x.holds.pointed));
      return pointing(argmax(range(model.config.layers).map(obeyed)));
    },
  },
  remainder: {
    title: (run) => `Add only mod ${divisors(run)[0]}`,
    operation: "sum",
    fits: (run) => divisors(run).length > 0,
    /** Keeps the waves that repeat after d digits: at modulus 10, frequencies 2 and 4. */
    broken(model) {
      const [d] = divisors(model);
      return { ...WHOLE, drop: frequencies(model).filter((k) => (k * d) % model.digits.length) };
    },
  },
};
