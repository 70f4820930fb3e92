"""Building, extending and fetching reference libraries."""
