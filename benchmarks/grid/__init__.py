"""Every command and Python entry point, on inputs of three sizes."""
