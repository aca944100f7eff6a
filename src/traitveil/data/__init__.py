"""The immutable data set: ids, reading, writing, cleaning and made-up data."""
