"""What a command is made of: shared options, printing and completion. None of it loads a numerical library."""
