"""Active learning: samples and labels in, rankings out."""
