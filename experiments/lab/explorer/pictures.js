// The two views that are drawings: the digits, and the learning curves.

const polyline = (points, more = {}) => el("polyline", { points: points.join(" "), ...more });
const picture = (viewBox, about, ...marks) =>
  el("svg", { viewBox, role: "img", "aria-label": about }, marks);

/** A dot for each point, and its name at the first spot on a spiral that covers nothing. */
function dots(points, names) {
  const taken = [...points];
  return points.map(([x, y], i) => {
    const around = (radius, angle) => [x + radius * Math.cos(angle), y + radius * Math.sin(angle)];
    const spots = range(60).map((n) => around(10 + n / 3, Math.atan2(y, x) + 2.4 * n));
    const free = ([a, b]) =>
      taken.every(([c, d], j) => Math.hypot(a - c, b - d) > (j < points.length ? 8 : 14));
    const spot = spots.find(free) ?? spots[0];
    taken.push(spot);
    const name = el("text", { x: spot[0], y: spot[1] }, visible(names[i]));
    return [el("circle", { cx: x, cy: y, r: 2.2 }), name];
  });
}

/** The ellipse on which the points would lie if they held frequency k alone. */
function ellipse(points, k) {
  const M = points.length;
  const at = (t) => [0, 1].map((i) => sum(points.map((p, x) => p[i] * wave(M, k, t - x))));
  return range(49).map((n) => at((n * M) / k / 48));
}

function showDigits(model, drop) {
  const figures = model.planes.map((plane, i) => {
    const k = i - 1; // the first two planes are principal components
    const points = plane.map(([x, y]) => [58 * x, -58 * y]);
    const title = k < 1 ? `components ${2 * i + 1}, ${2 * i + 2}` : `frequency ${k}`;
    const path = model.digits.length ? polyline(k < 1 ? points : ellipse(points, k)) : [];
    const dropped = drop.includes(`${k}`);
    const share = dropped ? "dropped" : `${percent(model.shares[i])} of variance`;
    return el(
      "figure",
      { class: dropped ? "dropped" : "" },
      picture("-80 -80 160 160", title, path, dots(points, model.drawn)),
      el("figcaption", {}, title, small(share)),
    );
  });
  show("planes", figures);
  const digits = `The model holds each digit as a vector, its embedding. Each picture shows those in
    one plane. The first two planes spread them the most, and a grey line joins them in order. The
    others look for a clock, drawn in grey, on which each digit is k marks after the last: k is
    its frequency.`;
  const others = `This alphabet lacks them, so here are ${model.drawn.length} tokens' embeddings.`;
  show("drawing", model.digits.length ? digits : others);
}

/** The learning curves, with a tick for each stage. The slider lies under those ticks. */
function showCurve(model) {
  const steps = model.stages.map((stage) => stage.step);
  const end = Math.max(1, ...steps, model.curves[0]?.points.at(-1)[0] ?? 0);
  const [X, Y] = [(step) => 38 + (340 * step) / end, (share) => 108 - 100 * share];
  const level = (y) => polyline([X(0), y, X(end), y]);
  const upright = (x, top, more) => polyline([x, top, x, 112], more);
  const curve = ({ points, colour }) => {
    const places = points.map(([step, share]) => [X(step), Y(share)]);
    return polyline([places[0], ...places], { style: `stroke: ${colour}` }); // one point is a dot
  };
  const marks = [
    [0, 0.5, 1].flatMap((y) => [level(Y(y)), el("text", { x: 17, y: Y(y) }, percent(y))]),
    [0, end >> 1, end].map((step) => el("text", { x: X(step), y: 122 }, count(step))),
    steps.map((step) => upright(X(step), Y(0))),
    model.curves.map(curve),
    upright(X(model.step), 4, { class: "now" }),
  ];
  show("curve", model.curves.length ? picture("0 0 400 130", "Accuracy by step", marks) : []);
  const entry = ({ task, colour }) => el("small", { style: `--colour: ${colour}` }, task);
  show("key", model.curves.map(entry));

  const [slider, left, right] = [$("stage"), X(steps[0]) / 4, X(steps.at(-1)) / 4];
  slider.style = `margin-left: calc(${left}% - 8px); width: calc(${right - left}% + 16px)`;
  slider.hidden = steps.length < 2;
  slider.max = steps.length - 1;
  slider.value = steps.indexOf(model.step);
  slider.ariaValueText = `step ${count(model.step)}`;
  const now = model.step ? [bold(`Step ${count(model.step)}`), " of training. "] : [];
  const curves = model.curves.length ? "The curves show the share of right answers. " : "";
  const hint = slider.hidden ? "No earlier step of this model was saved." : "Drag to go back.";
  show("rewinding", now, curves, hint);
}
