"""Text generation, chat and speech, built on the public `Module` alone."""
