"""What passes between the parent and its workers. Needs only NumPy and Python 3.10."""
