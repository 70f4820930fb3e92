"""The samples side by side: the OTU table, its checks, and the alerts."""
