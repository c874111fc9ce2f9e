"""What `pte inspect` finds in a file, and its forms as text and as a page."""
