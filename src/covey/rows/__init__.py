"""Where rows live, and how a pass over them runs there."""
