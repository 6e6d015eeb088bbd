"""The fewest substitutions, deletions and insertions that turn one list of words into another.

Levenshtein's table is filled a column at a time by Myers's bit-vector algorithm (JACM 46(3), 1999). A column is
two integers: bit i of the first says that the distance rises from row i to row i + 1, and of the second that it falls.
"""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from typing import Literal

Operation = Literal["equal", "replace", "delete", "insert"]
Column = tuple[int, int]


def edit_distance(sent: Sequence[str], received: Sequence[str]) -> int:
    """The number of those edits.

    >>> edit_distance("the vote is today".split(), "a vote today".split())
    2
    """
    return _distance(deque(_columns(sent, received), maxlen=1)[0], len(sent), len(received))


def align(sent: Sequence[str], received: Sequence[str]) -> list[tuple[Operation, str, str]]:
    """Each step's operation, its sent word and its received word. A word that a step lacks is empty.

    >>> align(["not", "now"], ["now"])
    [('delete', 'not', ''), ('equal', 'now', 'now')]
    """
    columns = list(_columns(sent, received))

    def distance(i: int, j: int) -> int:
        return _distance(columns[j], i, j)

    steps: list[tuple[Operation, str, str]] = []
    i, j = len(sent), len(received)
    while i or j:
        if i and j and sent[i - 1] == received[j - 1]:
            steps.append(("equal", sent[i := i - 1], received[j := j - 1]))
        elif i and distance(i - 1, j) < distance(i, j):
            steps.append(("delete", sent[i := i - 1], ""))
        elif j and distance(i, j - 1) < distance(i, j):
            steps.append(("insert", "", received[j := j - 1]))
        else:
            steps.append(("replace", sent[i := i - 1], received[j := j - 1]))
    return steps[::-1]


def _distance(column: Column, i: int, j: int) -> int:
    """Between the first i sent words and the first j received ones, from column j."""
    rises, falls = column
    above = (1 << i) - 1
    return j + (rises & above).bit_count() - (falls & above).bit_count()


def _columns(sent: Sequence[str], received: Sequence[str]) -> Iterator[Column]:
    places: dict[str, int] = defaultdict(int)
    for index, word in enumerate(sent):
        places[word] |= 1 << index
    rows = (1 << len(sent)) - 1
    rises, falls = rows, 0
    yield rises, falls
    for word in received:
        matches = places.get(word, 0)
        level = (((matches & rises) + rises) ^ rises) | matches | falls  # equal to its upper left neighbour
        rises_across = (falls | ~(level | rises)) << 1 | 1
        falls_across = (level & rises) << 1
        rises, falls = (falls_across | ~(level | rises_across)) & rows, rises_across & level & rows
        yield rises, falls
