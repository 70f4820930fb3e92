"""The web server, its JSON API, and the page."""
