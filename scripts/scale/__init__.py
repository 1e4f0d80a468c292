"""Graphs with very many nodes, and a model with very large weights."""
