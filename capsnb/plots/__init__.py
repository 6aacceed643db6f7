"""Figures, one module for each topic: arrays or evidence in, a drawing out. `style` gives them all one look."""
