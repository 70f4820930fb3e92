"""DNA as arrays: batches of reads, base codes, bit planes, the taxonomy, and the constants of COI."""
