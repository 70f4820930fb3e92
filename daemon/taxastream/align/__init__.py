"""Alignment of reads to the profile of COI."""
