"""The names that a user gives clusters."""

from collections.abc import Mapping
from numbers import Integral

_LONGEST = 200


def renamed(names: Mapping[int, str], changes: Mapping[int, str], k: int) -> dict[int, str]:
    """The given names of `k` clusters after the changes. An empty name takes one back."""
    if not isinstance(changes, Mapping):
        raise TypeError("give the names by cluster, as in {0: 'Regulars'}")
    for cluster, name in changes.items():
        if not isinstance(cluster, Integral) or not 0 <= cluster < k:
            known = f"they are numbered from 0 to {k - 1}" if k else "every row is noise"
            raise ValueError(f"there is no cluster {cluster!r}; {known}")
        if not isinstance(name, str):
            raise TypeError(f"the name of cluster {cluster} must be text, not {name!r}")
        if len(name) > _LONGEST:
            raise ValueError(f"the name of cluster {cluster} is over {_LONGEST} characters long")
        if name.encode(errors="replace").decode() != name:
            raise ValueError(f"the name of cluster {cluster} is not valid Unicode: {name!r}")
    merged = {**names, **{int(cluster): name.strip() for cluster, name in changes.items()}}
    return {cluster: name for cluster, name in merged.items() if name}
