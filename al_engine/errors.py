class InputError(ValueError):
    """Bad input. The message names the cause, and is fit to show to a user as it is."""


class CacheError(RuntimeError):
    """A file that the engine derived is missing or damaged. Retraining rebuilds it."""


def missing_extra(what: str, extra: str) -> InputError:
    return InputError(f'{what} needs the {extra} extra. In the Pickwise checkout, run: pip install ".[{extra}]"')
