"""Turn what people typed into classes and catalogue items, as the thesis prepares its data."""
