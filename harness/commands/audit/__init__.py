"""The frameworks' own functions, with their default settings, on inputs with known answers."""
