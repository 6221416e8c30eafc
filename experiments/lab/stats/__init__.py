"""Statistics: intervals over seeds, laws across tasks, curves, and the digits' embeddings."""
