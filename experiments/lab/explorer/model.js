// The forward pass of minigpt's layers.py and transformer.py.
// It reads one token at a time, so an activation is one row, and a cache holds earlier tokens.

const EPSILON = 1e-5;
const TOLERANCE = 1e-5; // between our logits and Python's

const range = (count) => [...Array(count).keys()];
const sum = (x) => x.reduce((total, each) => total + each, 0);
const add = (x, y) => x.map((each, i) => each + y[i]);
const argmax = (x) => x.reduce((best, each, i) => (each > x[best] ? i : best), 0);
const row = (matrix, i, C) => matrix.subarray(i * C, (i + 1) * C);

/** Σ x[start + i] · y[from + i], over `count` numbers. Nearly all the time is spent here. */
function dot(x, start, y, from, count) {
  let total = 0;
  for (let i = 0; i < count; i++) total += x[start + i] * y[from + i];
  return total;
}

/** y = table[token] + positions[position] */
function embeddingForward(token, position, table, positions, C) {
  return add([...row(table, token, C)], row(positions, position, C));
}

/** y = W x */
function linearForward(x, weight) {
  const y = [];
  for (let at = 0; at < weight.length; at += x.length) y.push(dot(x, 0, weight, at, x.length));
  return y;
}

/** y = W x + b */
const affineForward = (x, weight, bias) => add(linearForward(x, weight), bias);

/** y = weight · (x - mean) · scale + bias, where scale = 1 / √(variance + ε) */
function normForward(x, weight, bias) {
  const mean = sum(x) / x.length;
  const scale = 1 / Math.sqrt(sum(x.map((each) => (each - mean) ** 2)) / x.length + EPSILON);
  return x.map((each, i) => weight[i] * (each - mean) * scale + bias[i]);
}

const ACTIVATIONS = {
  relu: (x) => Math.max(x, 0),
  gelu: (x) => (x * (1 + Math.tanh(Math.sqrt(2 / Math.PI) * (x + 0.044715 * x * x * x)))) / 2,
};

/** p = exp(scores) / Σ exp(scores) */
function softmaxForward(scores) {
  const most = scores[argmax(scores)];
  const p = scores.map((score) => Math.exp(score - most));
  const total = sum(p);
  return p.map((each) => each / total);
}

/** In each head, y = v p, where p = softmax(kᵀ q / √D). `cache` has every token's qkv so far. */
function headsForward(cache, H, tapWeights) {
  const q = cache.at(-1);
  const C = q.length / 3;
  const D = C / H;
  const scores = (h) => cache.map((qkv) => dot(q, h * D, qkv, C + h * D, D) / Math.sqrt(D));
  const p = tapWeights(range(H).map((h) => softmaxForward(scores(h)))); // (H, S)
  const y = [];
  for (let i = 0; i < C; i++) {
    const weights = p[Math.floor(i / D)];
    y.push(cache.reduce((total, qkv, s) => total + weights[s] * qkv[2 * C + i], 0));
  }
  return y;
}

/** x += attn(ln1(x)); x += ffn(ln2(x)). `at` starts this block's names: "blocks.0.". */
function blockForward(x, w, at, config, cache, tap) {
  const ln1 = normForward(x, w[at + "ln1.weight"], w[at + "ln1.bias"]);
  cache.push(linearForward(ln1, w[at + "attn.qkv.weight"]));
  const mixed = headsForward(cache, config.heads, (p) => tap(at + "attn.weights", p));
  const attn = affineForward(mixed, w[at + "attn.proj.weight"], w[at + "attn.proj.bias"]);
  x = tap(at + "middle", add(x, tap(at + "attn", attn)));

  const ln2 = normForward(x, w[at + "ln2.weight"], w[at + "ln2.bias"]);
  const up = affineForward(ln2, w[at + "ffn.up.weight"], w[at + "ffn.up.bias"]);
  const hidden = up.map(ACTIVATIONS[config.activation]);
  const ffn = affineForward(hidden, w[at + "ffn.down.weight"], w[at + "ffn.down.bias"]);
  return tap(at + "output", add(x, tap(at + "ffn", ffn)));
}

/** The logits that the stream would give if no further block came. */
function logitsOf(x, w) {
  const normed = normForward(x, w["ln_f.weight"], w["ln_f.bias"]);
  return affineForward(normed, w["head.weight"], w["head.bias"]);
}

/** The logits after one more token. `tap(name, x)` sees activations, and returns them or others. */
function forward(token, { w, config }, caches, tap) {
  const tables = [w.token_embedding, w.position_embedding];
  let x = tap("embedding", embeddingForward(token, caches[0].length, ...tables, config.width));
  for (const layer of range(config.layers))
    x = blockForward(x, w, `blocks.${layer}.`, config, caches[layer], tap);
  return logitsOf(x, w);
}

/** A text as its tokens, which are characters or words, and back. */
const tokensOf = (run, text) => (run.words ? (text.match(/[^ \n]+|\n/g) ?? []) : [...text]);
const textOf = (run, tokens) =>
  run.words ? tokens.join(" ").replace(" \n", "\n") : tokens.join("");

/**
 * Reads the prompt, then writes the likeliest token each time, up to the end token or until the
 * text has `limit` tokens. Gives the text, and the logits and activations at each token read.
 */
function generate(model, prompt, limit, tap = (name, x) => x) {
  const [text, seen] = [tokensOf(model, prompt), []];
  const caches = range(model.config.layers).map(() => []);
  while (seen.length + 1 < Math.min(limit, model.room + 1)) {
    const [read, found] = [text.slice(0, seen.length + 1), new Map()];
    const watch = (name, x) => found.set(name, tap(name, x, read)).get(name);
    const logits = forward(model.tokens.indexOf(read.at(-1)), model, caches, watch);
    seen.push(found.set("logits", logits));
    if (seen.length < text.length) continue;
    text.push(model.tokens[argmax(logits)]);
    if (text.at(-1) === model.end) break;
  }
  return { text, seen };
}

/** A run's model at one stage. It is null unless it gives the logits that it gave in Python. */
function load(run, stage) {
  const bytes = Uint8Array.from(atob(stage.numbers), (character) => character.charCodeAt(0));
  const numbers = new Float32Array(bytes.buffer);
  const tensors = Object.entries(run.slices).map(([name, at]) => [name, numbers.subarray(...at)]);
  const model = { ...run, ...stage, w: Object.fromEntries(tensors), end: run.task ? "e" : "\n" };
  try {
    const { seen } = generate(model, run.probe, tokensOf(run, run.probe).length + 1);
    const ours = seen.flatMap((found) => found.get("logits"));
    const close = (x, i) => Math.abs(x - ours[i]) < TOLERANCE;
    return !stage.edited && numbers.subarray(run.parameters).every(close) ? model : null;
  } catch {
    return null; // it lacks a tensor, or has an activation that is not ours
  }
}
