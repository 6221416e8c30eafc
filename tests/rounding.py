"""Rounds the committed records, which keeps the wheel small: python -m tests.rounding

Users' own records keep every digit.
"""

import json

from experiments import lab

EXACT = "settings", "behaviour"  # a run's identity and its fingerprint
DECIMALS = {"validation_loss": 6}  # which picks the best point of a history. Other scores get 4.


def rounded(x, name=""):
    if isinstance(x, dict):
        return {key: each if key in EXACT else rounded(each, key) for key, each in x.items()}
    if isinstance(x, list):
        return [rounded(each, name) for each in x]
    return round(x, DECIMALS.get(name, 4)) if isinstance(x, float) else x


if __name__ == "__main__":
    for path in lab.COMMITTED.parent.rglob("result.json"):
        record = rounded(json.loads(path.read_bytes()))
        path.write_text(json.dumps(record, separators=(",", ":")) + "\n")
