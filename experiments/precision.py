"""How soon is sum learned at width 24 in float32, alone and after max and med?

These are further seeds at the study's setting, to hold against a GPU's runs, whose products take
float16. The grid was fixed before the runs.
"""

from experiments import lab

ALONE = dict(protocol="paper", ops="sum", width=24, layers=2, steps=lab.BUDGET, past_stop=True)
RAMP = dict(ALONE, curriculum="0:max,med 1000:sum", switch_on_stop=True, evaluate_every=500)
FULL = [ALONE, RAMP]
STORED = lab.grid(**ALONE, seeds=range(5, 20)) + lab.grid(**RAMP, seeds=range(5, 10))


def show(runs: lab.Runs, page: lab.Page) -> None:
    def name(run: lab.Run) -> str:
        way = "after max and med" if run.settings.curriculum else "alone"
        return f"sum {way}, in {run.record['products']}"

    groups = runs.by(name)
    page.figure(lab.plots.learning(groups))
    page.table(
        {"": title, "seeds": len(group), "accuracy [least, greatest]": group.spread()}
        for title, group in groups.items()
    )


if __name__ == "__main__":
    lab.main(__doc__, FULL, STORED, show, collection="precision")
