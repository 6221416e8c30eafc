"""Adds runs to one of the project's collections: python -m tests.packing NAME

It moves the records and measures from the folders under experiments/results/NAME/ into NAME.tar.xz.
Records are rounded, which keeps the wheel small. Users' own records keep every digit.
"""

import io
import json
import sys
import tarfile

from experiments.lab import archives, records

EXACT = "settings", "behaviour"  # a run's identity and its fingerprint
DECIMALS = {"validation_loss": 6}  # which picks the best point of a history. Other scores get 4.


def rounded(x, name=""):
    if isinstance(x, dict):
        return {key: each if key in EXACT else rounded(each, key) for key, each in x.items()}
    if isinstance(x, list):
        return [rounded(each, name) for each in x]
    return round(x, DECIMALS.get(name, 4)) if isinstance(x, float) else x


def packed_content(path):
    if path.name != records.RESULT:
        return path.read_bytes()
    record = rounded(json.loads(path.read_bytes()))
    return (json.dumps(record, separators=(",", ":")) + "\n").encode()


def pack(folder):
    """The archive lies beside the folder. The same files always give the same archive."""
    path = folder.with_name(folder.name + archives.SUFFIX)
    runs = archives.unpacked(path) if path.exists() else {}
    files = {f"{folder.name}/{run}/{name}": runs[run][name] for run in runs for name in runs[run]}
    loose = sorted(folder.glob("*/*.json"))
    for file in loose:
        name, content = file.relative_to(folder.parent).as_posix(), packed_content(file)
        if files.setdefault(name, content) != content:
            raise SystemExit(f"{path} holds another {name}; put this run in another collection")

    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:xz", preset=9) as archive:
        for name in sorted(files):
            member = tarfile.TarInfo(name)
            member.size = len(files[name])
            archive.addfile(member, io.BytesIO(files[name]))
    records.write(path, buffer.getvalue())
    for file in loose:
        file.unlink()
        if not any(file.parent.iterdir()):
            file.parent.rmdir()
    return len(files)


if __name__ == "__main__":
    (collection,) = sys.argv[1:]
    print(f"{collection} holds {pack(archives.RESULTS / collection):,} files")
