"""Ordinary traffic that looks like an attack in some way: the hard negatives of training."""
