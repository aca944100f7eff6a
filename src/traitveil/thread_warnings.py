"""scikit-learn empties and refills the process's warning filters for every tree, which is not safe in threads."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

# The first comes when another thread has just emptied the filters; the second when many people have the same friends.
_NOISE = ("`sklearn.utils.parallel.delayed` should be used", "Number of distinct clusters")


@contextmanager
def steady_warnings() -> Iterator[None]:
    """Around threads that fit estimators: the filters are put back afterwards, and the false alarms are not shown."""
    with warnings.catch_warnings():
        show = warnings.showwarning

        def show_unless_noise(message: Warning | str, *where: Any, **more: Any) -> None:
            if not str(message).startswith(_NOISE):
                show(message, *where, **more)

        warnings.showwarning = show_unless_noise
        for start in _NOISE:
            warnings.filterwarnings("ignore", start)
        yield
