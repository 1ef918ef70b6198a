"""A worker of a fleet. Temporal says when and where a duty runs, and the store fences it."""
