"""Looks for clusters among each site's isolates, keeps them up to date, and lists their cases."""
