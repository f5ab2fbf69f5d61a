"""How similar isolates are, by their peaks. It has no database."""
