"""When compiling is worth it. One compilation costs as much as hundreds of eager calls.

This counts calls and reads no clock, so that a seeded run makes the same choices every time.
"""

from collections import deque
from typing import Any

_MOST_UNUSED = 3  # recordings that were used only once, before a call must have been seen just before
_MOST_UNPAID = 40  # recordings that have not yet paid for themselves
_PERSISTENCE = 9  # misses in a row, after which only one call in so many is looked into
_CALLS_TO_PAY = 50  # compiled calls that pay for one
_FIRST_REST = 64  # past those limits, eager calls before another. Each rest is four times as long as the last

LINE = 6_000  # cycles of Python for an eager operation
_CALL = 300  # and for any other call
_SCAN = 100  # how many times as long a scan takes eagerly
TRIFLE = 30_000  # cycles that guards may always take


def allowance(program_cycles: float, sizes: list[int], python_calls: int, has_scans: bool) -> float:
    """The cycles that guards may take: about twice those of an eager call, as far as counting can tell.

    `sizes` has the size of each operation's result, which eager code writes to memory at a cycle an entry.
    """
    arithmetic = max(program_cycles * (_SCAN if has_scans else 1), sum(sizes))
    return TRIFLE + 2 * (arithmetic + LINE * len(sizes) + _CALL * python_calls)


class Patience:
    def __init__(self) -> None:
        self.misses = 0  # eager calls in a row
        self._unpaid = 0.0
        self._unused: list[Any] = []  # the keys of the recordings since one was last used a second time
        self._rest, self._longest = 0, _FIRST_REST
        self._recent: deque[Any] = deque(maxlen=4)

    def earn(self, compiled_calls: int) -> None:
        if compiled_calls:
            self.misses = 0
            self._unpaid = max(0, self._unpaid - compiled_calls / _CALLS_TO_PAY)

    def looks(self) -> bool:
        """Whether to search for a program. After many misses in a row, mostly not: that too takes time."""
        if self.misses < _PERSISTENCE or self._rest <= 1 or not self.misses % _PERSISTENCE:
            return True
        self.misses, self._rest = self.misses + 1, self._rest - 1
        return False

    def note_reuse(self) -> None:
        """A recording has been used a second time, so calls do repeat."""
        self._unused.clear()

    def allows(self, key: Any) -> bool:
        """Whether to record this call."""
        is_repeat = key in self._recent and key not in self._unused
        self._recent.append(key)
        self._rest -= 1
        if self._unpaid < _MOST_UNPAID and (is_repeat or len(self._unused) < _MOST_UNUSED):
            self._rest = self._longest = _FIRST_REST
        elif self._rest > 0:
            return False
        else:
            self._rest = self._longest = 4 * self._longest
        self._unpaid += 1
        self._unused.append(key)
        return True

    def refund(self) -> None:
        """A recording that raised was not compiled, and its error must come again next time."""
        self._unpaid, self._rest = self._unpaid - 1, 0
        del self._unused[-1:]
