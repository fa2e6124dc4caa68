"""What bootstrap.py installs. It runs before anything is, so it needs only the standard library."""
