"""N-best counts, selection, aggregation and intervals."""
