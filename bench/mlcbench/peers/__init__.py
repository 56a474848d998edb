"""Code that runs in a peer's own process and virtual environment."""
