"""One page in which to ask a model, look inside it, break it and rewind its training.

python experiments/explore.py --out runs/explore.html
python experiments/explore.py --run runs/demo/all3 runs/demo/sum --out runs/mine.html
"""

from experiments import lab
from listops import console

# train.py --ops all3 --width 24 --heads 4 --steps 32000 --keep-every 1600 --evaluate-every 400
ALL3 = lab.COMMITTED.parent / "explorer" / "all3"
MAX = lab.COMMITTED / "max-w12-l2-s0-321803c851bc90a4"
SUM = lab.COMMITTED / "sum-w48-l2-s8-c5054df9cda2991b"
VIEWS = {  # in the order of docs/lesson.md
    "Start": "#model=all3",
    "Copying the 3": "#model=all3&token=13",
    "Max": "#model=max-w12-l2-s0&ask=max(3, 7, 1)",
    "Sum": "#model=sum-w48-l2-s8&ask=sum(3, 7, 1)",
    "Clocks 1, 2 and 4": "#model=sum-w48-l2-s8&ask=sum(3, 7, 1)&drop=3,5",
    "Clocks 3 and 5": "#model=sum-w48-l2-s8&ask=sum(3, 7, 1)&drop=1,2,4",
    "Step 1,600": "#model=all3&step=1600",
    "Step 4,800": "#model=all3&step=4800",
    "Step 6,400": "#model=all3&step=6400",
}
FLAGS = {
    "--run": dict(nargs="+", help="folders or model files (default: the lesson's three)"),
    "--out": dict(required=True, metavar="FILE.html"),
}


def main() -> None:
    given = lab.flags.parse(__doc__, FLAGS)
    runs = [lab.load(path) for path in given.get("run", [ALL3, MAX, SUM])]
    lab.write_explorer(runs, given["out"], views=None if "run" in given else VIEWS)
    print(f"Open {given['out']} in a browser.")


if __name__ == "__main__":
    console.run(main)
