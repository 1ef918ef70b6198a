"""Work on the tasks of PLAN.md."""
