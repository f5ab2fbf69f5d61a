"""Markers: rules that one peak shows resistance or a clone, and that need no training."""
