"""Who asked for a turn and for long work, and what a turn changed that can be taken back."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("turns", sa.Column("asked", sa.Boolean(), nullable=False, server_default="0"))
    # It decides how the work of an approval that is still pending goes on.
    op.execute("UPDATE turns SET asked = 1 WHERE lane = 'conversation'")
    op.add_column("turns", sa.Column("fetches", sa.Integer(), nullable=False, server_default="0"))
    op.create_table(
        "written_links",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("agent", sa.Text(), nullable=False),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("one_written_link", "written_links", ["agent", "fingerprint"], unique=True)
    op.add_column("efforts", sa.Column("conversation", sa.Text(), nullable=True))
    op.create_table(
        "changes",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("agent", sa.Text(), nullable=False),
        sa.Column("turn", sa.Integer(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("before", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("after", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("undone", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["turn"], ["turns.id"]),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("changes_by_turn", "changes", ["turn", "agent"], unique=False)
