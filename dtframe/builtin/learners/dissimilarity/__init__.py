"""Trees for targets that are described only by pairwise dissimilarities."""
