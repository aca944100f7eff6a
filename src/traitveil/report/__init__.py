"""One summary to HTML, JSON and the terminal."""
