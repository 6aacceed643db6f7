"""The book's test of the two papers: their `claims`, the `reference` study, and the `results` that its pages show."""
