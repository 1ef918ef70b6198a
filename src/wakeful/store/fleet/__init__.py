"""What the workers of a fleet share in PostgreSQL: who holds which duty, and news of commits."""
