"""Stand-ins and harnesses that the tests and benchmarks share."""
