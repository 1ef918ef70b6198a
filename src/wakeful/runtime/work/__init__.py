"""Work that falls due by the clock: checks, jobs and the plan."""
