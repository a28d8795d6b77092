"""Speed, memory and accuracy beside the peers. Run nothing else meanwhile.

python scripts/benchmark.py [SUITE ...] [--data FOLDER] [--chart FILE.svg] [--device cuda]

FOLDER holds imdb, sst2, sst5, trec, banking, emotion, goemotions, nsmc and order. Each has train.*,
test.* and maybe valid.*, as TSV with a header and, but for NSMC, the label first. It also holds
wikigold (train.* and test.*), wnut17 (the official files) and glove/glove.*.
"""

import argparse
import importlib
import os
from pathlib import Path

from benchmarks import timing

SUITES = {
    "layer": "ElmanRNN, GRU and LSTM against torch, JAX and ONNX Runtime",
    "ragged": "the three on batches of mixed lengths, against padding and packing",
    "streaming": "the three a step at a time, against torch's layers and cell classes",
    "shapes": "the three against torch in time and peak memory, on extreme and odd shapes",
    "step": "a whole training step on reviews' lengths, against nn.Embedding and nn.RNN",
    "process": "whole processes, against tf-idf and fastText (needs --data)",
    "waits": "first calls, a busy machine, and --vectors english on IMDB (needs --data)",
    "scale": "ten times IMDB, a million rows, and two processes (needs --data)",
    "accuracy": "test scores with default settings, mean of three seeds (needs --data)",
    "samples": "samples of 20 to 3,000 rows, with and without near-copies (needs --data)",
    "pretrained": "--vectors english against a whole transformer encoder (needs --data)",
    "behaviour": "negation and contrast, after training on sst2-phrases (which it downloads)",
    "entities": "the taggers' test scores, mean of three seeds (needs --data)",
    "teacher": "--teacher from 300 labels and from none, in half an hour (needs --data)",
    "label_next": "200 rows that --label-next picks, against random ones (needs --data)",
    "labels": "several labels on a text, against scikit-learn and fastText (needs --data)",
    "counts": "each class's estimated share of a file, after 300 rows (needs --data)",
    "balance": "--balance against a balanced logistic regression (needs --data)",
    "write_back": "predict --out on a million rows, against pandas (needs --data)",
    "tagger": "the taggers against plain PyTorch and CRFsuite (needs --data)",
    "gpu_tests": "a sample of the tests that need a GPU; a failure stops the suites after it",
    "cudnn": "the three layers against cuDNN, on full and ragged batches (for a GPU)",
    "devices": "a whole default run on --device against this machine's CPU",
}


def main() -> None:
    listing = "\n".join(f"  {name:10} {purpose}" for name, purpose in SUITES.items())
    parser = argparse.ArgumentParser(
        description=f"{__doc__}\nsuites:\n{listing}", formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("suites", nargs="*", metavar="SUITE", help="default: layer step process")
    parser.add_argument("--data", type=Path, help="data sets, laid out as said above")
    parser.add_argument("--chart", type=Path, help="where the layer suite draws its chart")
    parser.add_argument("--device", default="cpu", help="for the cudnn, step and devices suites")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - SUITES.keys():
        parser.error(f"no such suite: {', '.join(unknown)}")
    for name in "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE":  # with these, NumPy can run at half speed
        os.environ.pop(name, None)
    print(timing.machine(arguments.device))
    for name in arguments.suites or ["layer", "step", "process"]:
        print(f"\n## {name}: {SUITES[name]}\n")
        if "--data" in SUITES[name] and arguments.data is None:
            print("Skipped: no --data.")
        else:
            importlib.import_module(f"benchmarks.{name}").run(arguments)


if __name__ == "__main__":
    main()
