"""The coordinator service: it plans each study, sends its jobs, and assembles its report."""
