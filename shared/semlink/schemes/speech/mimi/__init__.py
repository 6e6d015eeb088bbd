"""The neural codec `kyutai/mimi`: its networks, its quantiser, and the stream that carries its codes."""
