"""`pte compile --c`: a program as a C library, which is its plans and weights with the engine's own source."""
