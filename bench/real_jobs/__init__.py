"""`make scorecard`: real torchrun jobs with planted faults, and how often the verdict is right."""
