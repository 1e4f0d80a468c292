"""detc for Python. `detc.graph` writes graphs."""
