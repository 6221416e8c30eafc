"""How soon the explorer answers, for each model of a page.

python -m tests.benchmark.explorer runs/explore.html

It changes a digit of the longest test expression 40 times, and times each change until the next
frame is drawn. Meanwhile the scores are being worked out, as after a click in "Break it".
"""

import statistics
import sys
import time
from pathlib import Path

from experiments import lab
from tests import browser

KEYSTROKE = """async (n) => {
  const run = runOf(state.model);
  const start = performance.now();
  $("ask").value = typedOf(run, run.probe).replace(/\\d/, n % 2);
  $("ask").dispatchEvent(new Event("input"));
  await new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)));
  return performance.now() - start;
}"""


def main():
    rows = []
    with browser.tab() as page:
        page.goto(Path(sys.argv[1]).resolve().as_uri())
        for model in page.locator("#models label").all():
            model.click()
            keys, switch = [], page.locator('[id="off-0.ffn"]')
            for n in range(40):
                switch.dispatch_event("click")
                keys.append(page.evaluate(KEYSTROKE, n))
            switch.dispatch_event("click")
            start = time.perf_counter()
            switch.dispatch_event("click")
            browser.scores(page)
            rows.append({"model": model.locator("b").inner_text()})
            rows[-1] |= {
                "a key, median ms": round(statistics.median(keys)),
                "most": round(max(keys)),
            }
            rows[-1]["all scores, s"] = f"{time.perf_counter() - start:.1f}"
    print(lab.as_text(rows))


if __name__ == "__main__":
    main()
