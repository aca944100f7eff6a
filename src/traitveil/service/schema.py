"""The database's tables as they are now. Change them only together with a new file in migrations/versions."""

from sqlalchemy import BigInteger, Boolean, Column, Integer, MetaData, Table, Text

metadata = MetaData()

settings = Table(
    "settings",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    # Every write starts by raising this, which also puts the writers of all instances in one order.
    Column("revision", BigInteger, nullable=False),
    Column("secret", Text, nullable=False),
    Column("setup", Text, nullable=False),
    Column("models", Text, nullable=False),
    Column("models_revision", BigInteger, nullable=False),
    Column("unsurveyed", BigInteger, nullable=False),
)
guides = Table("guides", metadata, Column("name", Text, primary_key=True), Column("body", Text, nullable=False))
people = Table(
    "people",
    metadata,
    Column("key", Text, primary_key=True),
    Column("body", Text),
    Column("erased", Boolean, nullable=False),
    Column("revision", BigInteger, nullable=False, index=True),
)
footprints = Table(
    "footprints", metadata, Column("person", Text, primary_key=True), Column("item", Text, primary_key=True)
)
