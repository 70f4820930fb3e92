"""The tables and exports in OUT, and the summary on the terminal."""
