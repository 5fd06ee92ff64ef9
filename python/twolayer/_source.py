"""The data of a fit, for the few results that are worked out only when they are asked for."""

from typing import Any

from twolayer import _native
from twolayer._convert import Array, Compressed, Runner

# So many rows and columns tell whether an array has been written to.
SAMPLED = 32


def _sample(array: Any) -> bytes:
    values = array.values if isinstance(array, Compressed) else array
    steps = [max(size // SAMPLED, 1) for size in values.shape]
    return bytes(values[:: steps[0], :: steps[1]].tobytes())


class Source:
    """Refers to the arrays that were fitted, and copies none. It is never saved or pickled."""

    def __init__(self, job: _native.Job, tuning: _native.Tuning, arrays: list[Any]) -> None:
        self._job, self._tuning, self._arrays = job, tuning, arrays
        self._samples = [_sample(array) for array in arrays]
        self._measured: _native.Model | None = None

    def _is_intact(self) -> bool:
        return self._samples == [_sample(array) for array in self._arrays]

    def _check(self) -> None:
        if not self._is_intact():
            raise AttributeError("X or y has been changed since the fit; fit again")

    def measured(self, model: _native.Model, runner: Runner) -> _native.Model:
        """The model with the held-out R² of its factors."""
        if self._measured is None:
            self._check()
            try:
                self._measured = self._job.measure_factors(model, self._tuning, runner)
            except ValueError as error:
                raise AttributeError(str(error)) from None
        return self._measured

    def best_known(self, model: _native.Model, runner: Runner) -> _native.Model:
        """The same, if that has been asked for or takes only a moment. Otherwise, the model."""
        if self._measured is None and self._tuning.is_quick and self._is_intact():
            try:
                return self.measured(model, runner)
            except AttributeError:
                # Settings that suit all rows may not suit a fold, and the model is whole without it.
                return model
        return self._measured or model

    def filled(self, model: _native.Model, held_out: Array | None, runner: Runner) -> Array:
        self._check()
        return self._job.filled(model, self._tuning, held_out, runner)
