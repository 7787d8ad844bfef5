"""Plans a study, runs its jobs and assembles its results."""
