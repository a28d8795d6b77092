"""A transformer from the Hugging Face hub or from a folder. No code or pickle of its own is run."""

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from manual.words import Array
from rnn_torch.data import hub
from rnn_torch.errors import InputError, needing
from rnn_torch.ops import internals
from rnn_torch.text.pieces import Pieces

SHORT_NAMES = hub.SHORT_NAMES | {
    "sentiment": "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
}
MAX_TOKENS = 512  # of a text; the teacher reads no further
BATCH_TOKENS = {"cpu": 2048, "cuda": 32_768, "mps": 8192}
MAX_CHARACTERS = 16 * MAX_TOKENS  # that are even tokenised
# Multiplications. Two cores take about seven minutes for the first, which is 3 million tokens of
# DistilBERT's.
WORK = {"cpu": 1.3e14, "cuda": 1e16, "mps": 5e14}
MAX_BUDGET = 6e6  # tokens; the student would take too long over more
SAFELY = {"trust_remote_code": False}


class Teacher:
    """A text classifier answers with logits. Any other model is an encoder, and gives vectors."""

    def __init__(self, source: str, device: str) -> None:
        if not (source in SHORT_NAMES or hub.names_a_model(source)):
            raise InputError(
                f"--teacher {source} is no folder, no OWNER/MODEL, and not one of "
                f"{', '.join(SHORT_NAMES)}"
            )
        is_folder = os.path.isdir(source)
        self.source = source if is_folder else SHORT_NAMES.get(source, source)
        self.name = Path(source).resolve().name if is_folder else self.source
        self.device = device
        with self._loading() as transformers:
            config = transformers.AutoConfig.from_pretrained(self.source, **SAFELY)
            kinds = config.architectures or []
            self.classifies = any(kind.endswith("SequenceClassification") for kind in kinds)
            auto = "AutoModelForSequenceClassification" if self.classifies else "AutoModel"
            self.model = getattr(transformers, auto).from_pretrained(
                self.source, use_safetensors=True, dtype=torch.float32, **SAFELY
            )
            self.tokenizer = transformers.AutoTokenizer.from_pretrained(self.source, **SAFELY)
        if config.is_encoder_decoder and not self.classifies:
            self.model = self.model.get_encoder()
        if self.tokenizer.pad_token is None or (self.classifies and config.num_labels < 2):
            raise InputError(f"--teacher {self.name} is no sentence encoder or text classifier")
        self.vectors = self._own_vectors()
        self.model.to(device, _fastest_type(device)).eval()
        self.config = config

    @contextlib.contextmanager
    def _loading(self) -> Iterator[Any]:
        with needing("teacher"):
            import transformers
        logging = transformers.utils.logging
        level, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        try:
            yield transformers
        except (
            Exception
        ) as error:  # the kinds differ with the library's version and its HTTP client
            reason = str(error).strip().partition("\n")[0]
            raise InputError(
                f"--teacher {self.name} could not be loaded ({reason}). It needs config.json, a "
                "tokeniser and safetensors weights, and no code of its own."
            ) from None
        finally:
            logging.set_verbosity(level)
            if had_bars:
                logging.enable_progress_bar()

    def _own_vectors(self) -> hub.PieceVectors | None:
        """Its word table and tokeniser, for the student."""
        tokenizer = getattr(self.tokenizer, "backend_tokenizer", None)
        if tokenizer is None:
            return None
        table = self.model.get_input_embeddings().weight.numpy(force=True)
        return hub.piece_vectors(self.name, Pieces(tokenizer.to_str()), table)

    @property
    def labels(self) -> list[str]:
        names = [str(self.config.id2label[i]) for i in range(self.config.num_labels)]
        return [name.lower() for name in names] if all(map(str.isupper, names)) else names

    @property
    def several(self) -> bool:
        return self.config.problem_type == "multi_label_classification"

    @property
    def budget(self) -> float:
        """The tokens that it is given to read, at most."""
        weights = sum(weight.numel() for weight in self.model.parameters())
        a_token = weights - self.model.get_input_embeddings().weight.numel()
        return min(WORK[self.device] / a_token, MAX_BUDGET)

    @property
    def identity(self) -> str:
        """Changes with its weights, and with the precision that it runs in."""
        sums = [weight.float().sum().item() for weight in list(self.model.parameters())[-4:]]
        return f"{self.name} {self.model.dtype} {sums}"

    @torch.inference_mode()
    def answers(self, texts: Sequence[str], advance: Callable[[int], None]) -> Array:
        """A row for each text. `advance` is told how many more are done."""
        cut = [text[:MAX_CHARACTERS].encode("utf-8", "replace").decode() for text in texts]
        limit = min(MAX_TOKENS, self.tokenizer.model_max_length)
        limit = min(limit, getattr(self.config, "max_position_embeddings", limit))
        ids = self.tokenizer(cut, truncation=True, max_length=limit)["input_ids"]
        order, parts, start = np.argsort([-len(row) for row in ids], kind="stable"), [], 0
        while start < len(order):  # the longest first, so that there is little padding
            size = max(BATCH_TOKENS[self.device] // max(len(ids[order[start]]), 1), 1)
            rows = [ids[i] or [self.tokenizer.pad_token_id] for i in order[start : start + size]]
            batch = self.tokenizer.pad({"input_ids": rows}, return_tensors="pt").to(self.device)
            parts.append(self._answer(batch).numpy(force=True))
            start += len(rows)
            advance(len(rows))
        found = np.concatenate(parts)[order.argsort()]
        if not np.isfinite(found).all():
            raise InputError(f"--teacher {self.name} gives NaN or infinity")
        return found

    def _answer(self, batch: Any) -> torch.Tensor:
        output = self.model(**batch)
        if self.classifies:
            return output.logits.float()
        states = output.last_hidden_state.float() * batch["attention_mask"][..., None]
        return torch.nn.functional.normalize(states.sum(dim=1))  # the mean's direction


def _fastest_type(device: str) -> torch.dtype:
    """bfloat16 is about twice as fast where the hardware has it, and far slower where not."""
    if device == "cuda":
        has_it = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        has_it = device == "cpu" and internals.cpu_has_bfloat16()
    return torch.bfloat16 if has_it else torch.float32
