"""Which worker of a fleet holds each duty."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.create_table(
        "duties",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("agent", sa.Text(), nullable=False),
        sa.Column("epoch", sa.Integer(), nullable=False),
        sa.Column("worker", sa.Text()),
        sa.Column("due_at", sa.Double()),
        sa.Column("files", sa.JSON()),
    )
    op.create_index("one_duty", "duties", ["agent"], unique=True)
