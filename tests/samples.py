"""Small made-up data sets."""

import random

from rnn_torch.data.examples import Request
from rnn_torch.options import Reading

GOOD, BAD = ["good", "superb", "moving", "fine"], ["bad", "awful", "dull", "flat"]
FILLER = ["the", "film", "was", "a", "plot", "cast", "so", "and", "quite", "story"]
PEOPLE = ["Anna", "Bo Lind", "Carla", "Dev Rao", "지민"]
PLACES = ["Paris", "New York", "Oslo", "Lima", "서울"]


def reviews(count=200, seed=0):
    """One word decides the label."""
    rng, rows = random.Random(seed), []
    for i in range(count):
        words = [*rng.choices(FILLER, k=rng.randint(2, 9)), rng.choice(GOOD if i % 2 else BAD)]
        rng.shuffle(words)
        rows.append(("positive" if i % 2 else "negative", " ".join(words)))
    return rows


def noisy(count, seed=0):
    """Twelve words of many, some of which lean to the label. About 75% can be got right."""
    rng, rows = random.Random(seed), []
    for i in range(count):
        words = [int(2000 ** rng.random()) for _ in range(12)]
        leaning = [word + (word + i) % 2 if rng.random() < 0.22 else word for word in words]
        rows.append((str(i % 2), " ".join(f"w{word}" for word in leaning)))
    return rows


def topics(classes, per_class, seed=0):
    """Each class has five words of its own, and a text has one of them among common ones."""
    rng, rows = random.Random(seed), []
    for i in range(classes * per_class):
        words = [
            f"{rng.choice('abcde') * 6}{i % classes}",
            *(f"w{rng.randrange(300)}" for _ in range(4)),
        ]
        rows.append((f"class{i % classes}", " ".join(words)))
    return rows


TOPICS = {"price": "cheap", "delivery": "late", "service": "rude", "quality": "broken"}


def feedback(count=400, seed=0):
    """(labels, text) pairs, with a word for each label that applies."""
    rng, rows = random.Random(seed), []
    for _ in range(count):
        labels = sorted(name for name in TOPICS if rng.random() < 0.3)
        words = [*rng.choices(FILLER, k=rng.randint(3, 8)), *map(TOPICS.get, labels)]
        rng.shuffle(words)
        rows.append((labels, " ".join(words)))
    return rows


def ordered(count=600, seed=0):
    """Whichever of two words comes last decides, with fillers around both: no n-gram can tell."""
    rng, rows = random.Random(seed), []
    for i in range(count):
        first, last = ("bad", "good") if i % 2 else ("good", "bad")
        words = [*rng.choices(FILLER, k=2), first, *rng.choices(FILLER, k=2), last]
        rows.append((last, " ".join([*words, *rng.choices(FILLER, k=2)])))
    return rows


def sentences(count=200, seed=0):
    """(tags, words) pairs."""
    rng, rows = random.Random(seed), []
    for _ in range(count):
        person, place = rng.choice(PEOPLE).split(), rng.choice(PLACES).split()
        before, after = (rng.choices(FILLER, k=rng.randint(0, 3)) for _ in range(2))
        words = [*before, *person, "lives", "in", *place, *after]
        tags = ["O"] * len(before) + ["B-PER", "I-PER"][: len(person)] + ["O", "O"]
        rows.append((tags + ["B-LOC", "I-LOC"][: len(place)] + ["O"] * len(after), words))
    return rows


def write_tsv(path, rows):
    path.write_text(
        "label\ttext\n" + "".join(f"{label}\t{text}\n" for label, text in rows), "utf-8"
    )
    return path


def write_conll(path, rows):
    blocks = ["".join(f"{w} {t}\n" for t, w in zip(*row, strict=True)) for row in rows]
    path.write_text("\n".join(blocks), "utf-8")
    return path


def write_pretrained(folder, more=()):
    """A model as the hub has them. Its first axis is praise, which two more words have too."""
    import numpy as np
    import safetensors.numpy
    import tokenizers

    praise = dict.fromkeys([*GOOD, "stellar"], 4) | dict.fromkeys([*BAD, "ghastly"], -4)
    pieces = ["[UNK]", *FILLER, *praise, "##s", *more]
    tokenizer = tokenizers.Tokenizer(
        tokenizers.models.WordPiece({p: i for i, p in enumerate(pieces)})
    )
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.BertPreTokenizer()
    tokenizer.save(str(folder / "tokenizer.json"))
    table = np.random.default_rng(0).normal(0, 0.5, (len(pieces), 12)).astype(np.float32)
    table[:, 0] = [praise.get(piece, 0) for piece in pieces]
    safetensors.numpy.save_file(
        {"embeddings.word_embeddings.weight": table}, folder / "model.safetensors"
    )
    return folder


def write_llama(folder):
    """A tokeniser that puts its own space before a text, with an added token past the table."""
    import numpy as np
    import safetensors.numpy
    import tokenizers
    from tokenizers import normalizers

    pieces = ["<unk>", "▁", *(f"▁{word}" for word in [*FILLER, *GOOD, *BAD])]
    tokenizer = tokenizers.Tokenizer(tokenizers.models.Unigram([(p, -1.0) for p in pieces], 0))
    tokenizer.normalizer = normalizers.Sequence(
        [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
    )
    tokenizer.add_special_tokens(["<image>"])
    tokenizer.save(str(folder / "tokenizer.json"))
    table = np.random.default_rng(0).normal(0, 0.5, (len(pieces), 4)).astype(np.float32)
    safetensors.numpy.save_file({"embed_tokens.weight": table}, folder / "model.safetensors")
    return folder


DATA = {
    "elman": reviews,
    "softmax": reviews,
    "lstm": reviews,
    "window": sentences,
    "gru": sentences,
}


def request(labelled=True, trained_on=None, **how):
    return Request(Reading(**how), labelled, trained_on=trained_on)
