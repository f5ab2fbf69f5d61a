"""Makes a model that scores spectra from a classifier that was trained elsewhere, or on a table."""
