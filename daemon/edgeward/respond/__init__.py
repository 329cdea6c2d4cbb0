"""What happens after an alert: records, notifications and blocks."""
