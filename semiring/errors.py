"""The errors that a caller's input can cause."""


class SemiringError(ValueError):
    """Something is wrong with what the caller gave; the message says what."""


class BuilderError(SemiringError):
    """A builder states something impossible; the message starts with the builder's own file and line."""


class CycleError(SemiringError):
    """A query has no finite answer on a cycle; the message names an item on it."""


class InexpressibleError(SemiringError):
    """`given` cannot keep just the derivations with an output."""


class LimitError(SemiringError):
    """A job is past a stated limit; the message gives the size and how to raise the limit."""
