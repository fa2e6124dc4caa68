"""What runs inside a framework's process. Needs only NumPy and Python 3.10."""
