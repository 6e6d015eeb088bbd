"""How schemes, impairments and metrics become known by name: the built-in ones, and users' own."""
