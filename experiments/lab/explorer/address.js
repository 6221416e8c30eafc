// The page's state, and the address that holds it: #model=all3&step=1600&ask=sum(7,8)&off=0.2

const runOf = (name) => RUNS.find((run) => run.name === name);

function addressOf(state) {
  const kept = Object.entries({ ...state, token: state.token || "", at: state.point && state.at });
  const pairs = kept.filter(([key, value]) => key === "ask" || `${value}`);
  const encoded = (value) => encodeURIComponent(value).replaceAll("%2C", ",");
  return "#" + pairs.map(([key, value]) => `${key}=${encoded(value)}`).join("&");
}

/** Each key's value as it was typed. Of several #, the last counts, as if it stood alone. */
function fieldsOf(address) {
  const last = address.slice(1).split(/(?:#|%23)(?=[a-z]+=)/).at(-1);
  const pairs = last.split(/&(?=[a-z]+=)/).filter(Boolean);
  return Object.fromEntries(pairs.map((pair) => pair.split(/=(.*)/s)));
}

/** It keeps + and &, which may be operations, and never throws at a lone %. */
function decoded(text = "") {
  return new URLSearchParams(`x=${text.replace(/[+&]/g, encodeURIComponent)}`).get("x");
}

/** In an address that was typed, + and % may be operations, so an expression has three readings. */
function askOf(run, raw) {
  const readings = [decoded(raw), raw, decoded(raw.replaceAll("+", " "))];
  return readings.find((each) => !understood(run, each).error) ?? readings[0];
}

/** The state that an address names, and a complaint about whatever else is in it. */
function readAddress(address) {
  const fields = fieldsOf(address);
  const run = fields.model ? runOf(decoded(fields.model)) : RUNS[0];
  if (!run) {
    const names = RUNS.map((each) => each.name).join(", ");
    const complaint = `This page has no model “${decoded(fields.model)}”, but only ${names}.`;
    return { ...readAddress(""), complaint };
  }

  const ignored = [];
  function among(key, isKnown) {
    const given = decoded(fields[key]).split(",").filter(Boolean);
    ignored.push(...given.filter((x) => !isKnown(x)).map((x) => `${key}=${x}`));
    return given.filter(isKnown);
  }
  const oneOf = (known) => (x) => known.includes(x);
  const isNumber = (x) => /^\d+$/.test(x);
  const heads = range(run.config.heads).map((h) => `.${h}`);
  const parts = (...ends) => range(run.config.layers).flatMap((n) => ends.map((x) => `${n}${x}`));
  const step = +(among("step", isNumber).join("") || run.step); // 1,600 is one number
  const state = {
    model: run.name,
    step: run.stages[argmax(run.stages.map((stage) => -Math.abs(stage.step - step)))].step,
    ask: fields.ask ? askOf(run, fields.ask) : examplesOf(run)[0],
    token: +(among("token", isNumber)[0] ?? 0),
    off: among("off", oneOf(parts(".attn", ".ffn", ...heads))),
    drop: [...new Set(among("drop", oneOf(frequencies(run))))], // or one would go twice
    point: among("point", oneOf(run.task ? parts("", ...heads) : []))[0] ?? WHOLE.point,
    at: among("at", oneOf(Object.keys(POINTERS)))[0] ?? WHOLE.at,
  };
  ignored.push(...Object.keys(fields).filter((key) => !Object.hasOwn(state, key)));

  const complaints = [];
  if (ignored.length) complaints.push(`${run.name} has no ${ignored.join(" or ")}: it is ignored.`);
  if (step !== state.step)
    complaints.push(`Step ${count(step)} was not kept, so here is the nearest.`);
  return { state, complaint: complaints.join(" ") };
}
