"""Semi-Markov segmentations: a sequence is cut into labelled segments, each scored with the label before.

`closed[t, label]` is all segmentations of the first t positions that end in that label, and `opened[t, label]` is the
same positions once the next label is chosen. Time O(n labels (widths + labels)), memory O(n widths labels).
"""

from typing import Any

import semiring


@semiring.builder(
    segment="batch n widths+1 labels",
    transition="batch labels labels",
    output=semiring.Listing("segment", value=(0, 1, 2), key=0),
)
def segmentations(g: semiring.Recurrence, segment: semiring.Table, transition: semiring.Table) -> Any:
    """segment[start, width, label] and transition[previous, next]. The output lists each (start, width, label).

    Width 0 is unused, as are segments that run past the end.
    """
    n, widths, labels = segment.shape
    opened, closed, whole = g.items("opened", n + 1, labels), g.items("closed", n + 1, labels), g.items("whole")
    label, previous = g.index(labels), g.index(labels)
    g.rule(whole, where=n == 0)
    g.rule(opened[0, label])
    for t in g.steps(1, n + 1):
        width = g.index(1, min(t + 1, widths))
        g.rule(closed[t, label], opened[t - width, label], segment[t - width, width, label])
        g.rule(opened[t, label], closed[t, previous], transition[previous, label], where=t < n)
    g.rule(whole, closed[n, label])
    return whole
