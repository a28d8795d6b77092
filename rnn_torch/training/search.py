"""Which recipes are tried, and which of them wins on validation."""

from collections.abc import Generator, Iterator, Sequence

from rnn_torch.models.recipes import TEXTBOOK, TOY, TOY_WORDS, Recipe
from rnn_torch.training.problem import Problem, Tokenised, tokenise
from rnn_torch.training.processes import Processes
from rnn_torch.training.trial import NOTHING_SAVED, Trial, TrialState
from rnn_torch.training.validation import Validation

# A later recipe is compared with the leader row by row, in standard errors of their difference.
PROMISING = 1.0  # on one fold, to be worth all the folds
CONVINCING = 3.0  # on all of them, to win: chance gives that about once in 700 tries
CHEAP_TRY = 1_000_000  # tokens
STILL_WRONG = 0.75  # of the majority guess's errors; with fewer, a costly try is not made


def recipes_for(problem: Problem) -> list[Recipe]:
    """Those to try, the likeliest first."""
    options, size, recipes = problem.options, problem.size, problem.architecture.recipes
    if options.textbook:
        words = {word for text in problem.train.texts for word in text.lower().split()}
        return [TOY if len(words) <= TOY_WORDS else TEXTBOOK]
    if options.recipe:
        return [recipe for recipe in recipes if recipe.name == options.recipe]
    over_vectors = [recipe for recipe in recipes if recipe.frozen_vectors]
    if over_vectors and problem.vectors is not None and options.embedding_dim is None:
        first, *others = over_vectors
        return [next((recipe for recipe in others if recipe.suits(size)), first)]
    first, *others = (recipe for recipe in recipes if not recipe.frozen_vectors)
    return [first, *(recipe for recipe in others if recipe.suits(size))]


class Search:
    def __init__(
        self,
        problem: Problem,
        validation: Validation,
        processes: Processes,
        saved: Sequence[TrialState],
    ) -> None:
        self.problem, self.validation = problem, validation
        self.processes, self.saved = processes, saved
        self.tried: list[Trial] = []
        self.winners: list[Trial] = []  # the model that was asked for, then any partner
        self._leader: Trial | None = None

    @property
    def leader(self) -> Trial:
        """The best model so far. In an ensemble's run that is the partner, which trains first."""
        return self._leader or self.tried[0]

    def trials(self) -> Iterator[Trial]:
        """Each must be trained to its end before the next is asked for."""
        partners = []
        if recipes_for(self.problem)[0].joined and not self.problem.options.recipe:
            partners.append((yield from self._best(self.problem.of_the_partner())))
        own = yield from self._best(self.problem)
        self.winners = [own, *partners]

    def _best(self, problem: Problem) -> Generator[Trial, None, Trial]:
        first, *others = recipes_for(problem)
        leader = self._trial(tokenise(problem, first))
        yield leader
        for recipe in others:
            if not self._could_be_beaten(leader, alone=problem is self.problem):
                break
            data = tokenise(problem, recipe)
            if len(self.validation.split.parts) > 1:
                screening = self._trial(data, rival=leader)
                yield screening
                if screening.lead_over(leader) < PROMISING:
                    continue
            challenger = self._trial(data)
            yield challenger
            if challenger.lead_over(leader) >= CONVINCING:
                leader = self._leader = challenger
        return leader

    def _trial(self, data: Tokenised, rival: Trial | None = None) -> Trial:
        number = len(self.tried)
        saved = self.saved[number] if number < len(self.saved) else NOTHING_SAVED
        self.tried.append(Trial(data, self.validation, self.processes, saved, rival))
        return self.tried[-1]

    def _could_be_beaten(self, leader: Trial, alone: bool) -> bool:
        errors = int(leader.errors().sum())
        if errors < CONVINCING**2:  # not even by a recipe that makes none
            return False
        if alone and len(leader.data.corpus.texts.ids) <= CHEAP_TRY:
            return True
        return errors > STILL_WRONG * self.problem.task.errors_of_a_guess(self.validation.truth)
