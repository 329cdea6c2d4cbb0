"""Intrusion detection and prevention for Raspberry Pi gateways."""
