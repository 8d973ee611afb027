"""Bayesian CART by Markov chain Monte Carlo."""
