from itertools import pairwise


def chunks(stream, cuts):
    """Some may be empty."""
    return [stream[start:end] for start, end in pairwise([0, *sorted(cuts), None])]
