"""Footprints that stay on a cluster. The coordinator holds only ids, one number a person, and bounded samples."""
