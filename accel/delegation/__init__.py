"""What the accelerators share: finding one, testing it, and choosing the regions that it gets."""
