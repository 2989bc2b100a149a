"""Who is near whom: from coordinates under a metric, or from a matrix of distances."""
