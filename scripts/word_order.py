"""Writes the word-order task: python scripts/word_order.py FOLDER

The label follows the last clause, flipped by a "not" that stands several words before its
adjective. No word or n-gram alone says anything about the label.
"""

import random
import sys
from pathlib import Path

SUBJECTS = "film", "plot", "cast", "music", "ending", "script"
FILLERS = "really", "quite", "at all", "in the end", "to be honest", "so very", "i would say"
ADJECTIVES = ("bad", "dull", "awful", "weak"), ("good", "great", "fine", "superb")


def clause(rng: random.Random, negated: bool, praising: bool) -> str:
    gap = " ".join(rng.choices(FILLERS, k=rng.randint(2, 4)))
    verb = "was not" if negated else "was"
    return f"the {rng.choice(SUBJECTS)} {verb} {gap} {rng.choice(ADJECTIVES[praising])}"


def rows(count: int, seed: int) -> list[tuple[str, str]]:
    rng, made = random.Random(seed), []
    for _ in range(count):
        negated, praising = rng.random() < 0.5, rng.random() < 0.5
        first = clause(rng, negated=rng.random() < 0.5, praising=rng.random() < 0.5)
        last = clause(rng, negated, praising)
        made.append((str(int(praising != negated)), f"{first} , but {last}"))
    return made


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for seed, (part, count) in enumerate({"train": 6000, "test": 1000}.items()):
        lines = [f"{label}\t{text}\n" for label, text in [("label", "text"), *rows(count, seed)]]
        (folder / f"{part}.tsv").write_text("".join(lines), "utf-8")
