"""Diagrams of models, laid out as shapes that are written as SVG or drawn with matplotlib."""
