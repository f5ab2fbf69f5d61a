"""Each site's collection: its isolates, ready to be compared with each other by their peaks."""
