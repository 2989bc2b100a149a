"""Options that several commands share."""

from enum import StrEnum
from typing import Annotated

import typer


class CentreMethod(StrEnum):
    KMEANS = "kmeans"
    GMM = "gmm"


K = Annotated[int, typer.Option("-k", "--clusters", min=1, help="The number of clusters.")]
Method = Annotated[CentreMethod, typer.Option(case_sensitive=False, help="How to cluster.")]
Pca = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Cluster the N leading principal components.")
]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON, and nothing else.")]
