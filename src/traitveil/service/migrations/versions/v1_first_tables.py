"""The first tables."""

import secrets

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Integer, Text

revision = "1"
down_revision = None


def upgrade() -> None:
    def required(kind: type, *names: str) -> list[Column]:
        return [Column(name, kind, nullable=False) for name in names]

    counters = ("revision", "models_revision", "unsurveyed")
    settings = op.create_table(
        "settings",
        Column("id", Integer, primary_key=True, autoincrement=False),
        *required(BigInteger, *counters),
        *required(Text, "secret", "setup", "models"),
    )
    first = {"id": 1, "secret": secrets.token_hex(32), "setup": "", "models": "[]"}
    op.bulk_insert(settings, [first | dict.fromkeys(counters, 0)])
    op.create_table("guides", Column("name", Text, primary_key=True), *required(Text, "body"))
    op.create_table(
        "people",
        Column("key", Text, primary_key=True),
        Column("body", Text),
        *required(Boolean, "erased"),
        *required(BigInteger, "revision"),
    )
    op.create_index("ix_people_revision", "people", ["revision"])
    op.create_table("footprints", *(Column(name, Text, primary_key=True) for name in ("person", "item")))
