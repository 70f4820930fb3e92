"""Sending alerts to webhooks, Slack and Alertmanager."""
