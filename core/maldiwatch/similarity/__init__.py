"""How similar isolates are, by their peaks. It has no database.

peak_lists   `PeakList`: what is kept of a spot, and its stored bytes
species      `same_species`, where no model or label says
population   `Population.fit`, then `search`, `pairwise` and `distinguishing_peaks`
ranking      `rank_by_similarity`: all of this in one call, for a notebook
metric       `population.metric`: the threshold, two isolates' `differences`, and a form to keep
"""
