"""The installation steps of bootstrap.py.

They run before anything has been installed, so they use only the standard library.
"""
