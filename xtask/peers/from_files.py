"""The command's peer: `from_files.py JOB FOLDER` reads files and writes one. It is timed whole."""

import pickle
import sys
import warnings
from pathlib import Path

import numpy as np

import standard
from outcome import Array


def main() -> None:
    job, folder = sys.argv[1], Path(sys.argv[2])
    saved = folder / "peer.pickle"
    warnings.simplefilter("ignore")

    def load(name: str) -> Array:
        values: Array = np.load(folder / f"{name}.npy")
        return values

    if job in standard.FITS:
        saved.write_bytes(pickle.dumps(standard.FITS[job](load("x"), load("y"))))
    elif job == "evaluate":
        np.save(folder / "peer.npy", standard.held_out_ridge(load("x"), load("y")))
    elif job == "score":
        from sklearn.metrics import r2_score

        print(r2_score(load("y_new"), pickle.loads(saved.read_bytes()).predict(load("x_new"))))
    else:
        rows = load({"predict": "x", "row": "x_row"}[job])
        np.save(folder / "peer.npy", pickle.loads(saved.read_bytes()).predict(rows))


if __name__ == "__main__":
    main()
