"""Turning incidents into nftables rules that expire by themselves."""
