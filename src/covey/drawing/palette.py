"""The colours of plots and reports: Okabe and Ito's, which colour-blind readers can tell apart."""

COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#b8ab00")
NOISE_COLOUR = "#8c8c8c"


def colour_of(cluster: int) -> str:
    return NOISE_COLOUR if cluster < 0 else COLOURS[cluster % len(COLOURS)]
