"""A whole run: try the recipes, keep the best epoch, and refit on small data."""

import dataclasses
import math
import time
from typing import Any

from manual.words import Weights
from rnn_torch.prediction.loading import load
from rnn_torch.prediction.metrics import Scores
from rnn_torch.prediction.model import Model
from rnn_torch.prediction.tagger import Tagger
from rnn_torch.training import recipes
from rnn_torch.training.checkpoint import Checkpoint
from rnn_torch.training.job import Job
from rnn_torch.training.loop import Trainer


@dataclasses.dataclass
class Progress:
    """All that a run has decided so far. A stage is a recipe's trial or, last, the refit."""

    stage: int = 0
    epoch: int = 0  # finished in this stage
    histories: list[list[dict[str, float]]] = dataclasses.field(default_factory=list)
    best_stage: int = 0
    best_epoch: int = 0
    best_scores: Scores = dataclasses.field(default_factory=dict)


class Run:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.recipes = recipes.candidates(job.blank.kind, job.size, job.options)
        out = job.options.out
        self.checkpoint = Checkpoint(job, out) if out and job.processes.rank == 0 else None
        self.progress, self.best, self.saved = job.processes.from_first(self._earlier())

    def _earlier(self) -> tuple[Progress, Model, Weights]:
        job, checkpoint = self.job, self.checkpoint
        if checkpoint and job.options.resume and checkpoint.path.exists():
            progress, saved = checkpoint.read()
            job.say(f"Resuming after epoch {progress['epoch']}.")
            return (
                Progress(**progress),
                load(checkpoint.best, job.options.backend),
                saved,
            )
        if checkpoint:
            if job.options.resume:
                job.say("No finished epoch to resume from; starting at the beginning.")
            checkpoint.set_aside()
        return Progress(), job.blank, {}

    def finish(self) -> Model:
        job, progress = self.job, self.progress
        while progress.stage < len(self.recipes):
            scores = progress.best_scores
            due = progress.stage == 0 or progress.epoch > 0
            if due or recipes.worth_trying(job.size, scores["accuracy"], scores["majority"]):
                self._trial(self.recipes[progress.stage])
            progress.stage, progress.epoch, self.saved = progress.stage + 1, 0, {}
        recipe = self.recipes[progress.best_stage]
        job.say(f"Took recipe {recipe.name}, epoch {progress.best_epoch}.")
        refit = job.validation == "held out" and job.size.small and not recipe.textbook
        model = self._refit(recipe) if refit else dataclasses.replace(self.best)
        model.summary = {
            "examples": job.rows,
            "labels": model.labels,
            "model": model.kind,
            "recipe": recipe.name,
            "best_epoch": progress.best_epoch,
            "refit": refit,
            "history": progress.histories[progress.best_stage],
            "validation": job.validation,
            "valid": progress.best_scores,
            "test": None,
        }
        return model

    def _trial(self, recipe: recipes.Recipe) -> None:
        job, progress = self.job, self.progress
        trainer = Trainer(job, recipe, job.train, self.saved)
        job.say(f"Recipe {recipe.name}, {len(trainer.features.scale) - 1:,} features:")
        progress.histories += [[] for _ in range(progress.stage + 1 - len(progress.histories))]
        for epoch in range(progress.epoch, recipe.epochs):
            began = time.perf_counter()
            loss, model = trainer.epoch(epoch), trainer.model()
            if isinstance(model, Tagger):
                model.tune(job.valid)
            scores = job.processes.from_first(model.score(job.valid))
            if not math.isfinite(scores["loss"]):
                raise trainer.diverged(epoch, len(trainer.batcher.plan(epoch)))
            valid = {f"valid_{name}": scores[name] for name in ("loss", "accuracy", "f1")}
            progress.histories[-1].append({"epoch": epoch + 1, "loss": loss, **valid})
            if self._is_best(scores):
                model.weights = self._copied(model.weights)
                self.best, progress.best_scores = model, scores
                progress.best_stage, progress.best_epoch = progress.stage, epoch + 1
                if self.checkpoint:
                    model.save(self.checkpoint.best)
            self._finished(trainer, epoch)
            headline = "f1" if job.valid.tagged else "accuracy"
            job.say(
                f"  epoch {epoch + 1}/{recipe.epochs}  loss {loss:.4f}  valid loss "
                f"{scores['loss']:.4f}  {headline} {scores[headline]:.1%}  "
                f"{time.perf_counter() - began:.1f} s"
            )

    def _copied(self, weights: Weights) -> Weights:
        """Into the earlier best's arrays if they fit: fresh memory is slow to get."""
        if self.progress.best_stage != self.progress.stage or not self.best.weights:
            return {name: value.copy() for name, value in weights.items()}
        for name, value in weights.items():
            self.best.weights[name][...] = value
        return self.best.weights

    def _is_best(self, scores: Scores) -> bool:
        best = self.progress.best_scores
        if not best:
            return True
        margin = self._luck() if self.progress.stage != self.progress.best_stage else 0
        return self._cost(scores) <= self._cost(best) - margin

    def _cost(self, scores: Scores, prefix: str = "") -> float:
        """What validation minimises. A classifier's loss is less noisy than its accuracy."""
        return float(
            1 - scores[f"{prefix}f1"] if self.job.valid.tagged else scores[f"{prefix}loss"]
        )

    def _luck(self) -> float:
        """A difference in cost that a validation set of this size could show by chance."""
        best = self.progress.best_scores
        if self.job.valid.tagged:
            return 1 / math.sqrt(best["support"] + 1)
        return 0.3 * math.sqrt(best["loss"] / best["n"])

    def _refit_epochs(self) -> int:
        """Up to the last epoch that validation cannot tell from the best."""
        limit = self._cost(self.progress.best_scores) + self._luck()
        history = self.progress.histories[self.progress.best_stage]
        return int(max(e["epoch"] for e in history if self._cost(e, "valid_") <= limit))

    def _refit(self, recipe: recipes.Recipe) -> Model:
        """The same recipe, with the held-out rows put back."""
        self.job.say(f"Refitting on all {len(self.job.everything):,}.")
        trainer = Trainer(self.job, recipe, self.job.everything, self.saved)
        for epoch in range(self.progress.epoch, self._refit_epochs()):
            trainer.epoch(epoch)
            self._finished(trainer, epoch)
        changes: dict[str, Any] = {"weights": trainer.model().weights, "features": trainer.features}
        return dataclasses.replace(self.best, **changes)

    def _finished(self, trainer: Trainer, epoch: int) -> None:
        self.progress.epoch = epoch + 1
        if self.checkpoint:
            self.checkpoint.write(vars(self.progress), trainer.state())
