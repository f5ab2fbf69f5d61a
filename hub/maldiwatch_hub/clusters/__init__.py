"""Looks for clusters among each site's isolates, and keeps them up to date."""
