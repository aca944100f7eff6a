"""Hide some of one person's footprints from a cooperating platform's model, now and later."""
